"""Typed kernels: pointers and sizes in, no Python objects, no GIL."""
