"""Cells alone: from a path, bytes or a data frame, and back."""
