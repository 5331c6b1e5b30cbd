"""The search for formulas: its options, its generations and its final front."""
