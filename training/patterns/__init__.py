"""Training of the two networks behind `plast locate`: ``python -m training.patterns``."""
