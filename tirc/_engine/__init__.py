"""The compiled search: Cython with state, which runs without the GIL."""
