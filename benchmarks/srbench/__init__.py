"""SRBench's black-box protocol, and the paper's analysis of it."""
