"""What organisers and entrants do to a contest: rounds, submissions and truth."""
