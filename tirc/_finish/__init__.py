"""From what a search kept to its result: final fits, evidence, the front and the rivals."""
