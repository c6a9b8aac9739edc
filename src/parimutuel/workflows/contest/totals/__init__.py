"""A contest whose market adds up: each total's prediction is the sum of its parts'."""
