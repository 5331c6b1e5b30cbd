"""Real measurements, each with the law that its field accepts."""
