"""This package holds formulas as expressions, without data, and reads and writes them."""
