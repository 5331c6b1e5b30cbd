"""Running searches: generations, checkpoints, progress, stopping and several runs."""
