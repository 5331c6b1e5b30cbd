"""Constants for a given formula, and how far they can be trusted."""
