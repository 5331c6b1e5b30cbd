"""The search: its settings, populations and generations, and the finish and score of its front."""
