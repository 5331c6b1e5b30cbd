"""Constants for a given formula under each loss, and how far they can be trusted."""
