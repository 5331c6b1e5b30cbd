"""Cython without state: pointers and sizes in, no Python objects, no GIL."""
