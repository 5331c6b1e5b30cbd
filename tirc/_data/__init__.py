"""Users' data: reading it, the table of rows, and the limits."""
