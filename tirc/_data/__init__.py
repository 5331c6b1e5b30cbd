"""This package reads users' data into a `Dataset`, and refuses what is beyond the limits."""
