"""What organisers and teams do to a whole hub."""
