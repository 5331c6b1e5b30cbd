"""Formulas as expressions, without data: their parts, and how they are read and written."""
