"""One search's problem, settings and populations."""
