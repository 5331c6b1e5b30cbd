"""Users' data: reading it, the `Dataset` of its rows, and the limits."""
