"""A whole contest or hub as a folder."""
