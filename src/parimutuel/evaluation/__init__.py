"""Honest comparisons of a combination with its members and baselines."""
