"""What the kinds of target share in reading tables."""
