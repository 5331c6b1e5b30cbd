"""From what a search kept to its result: the final fits, their evidence, the front and the rivals."""
