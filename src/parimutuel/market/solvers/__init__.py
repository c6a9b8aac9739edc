"""Finding the prices at which agents' demand clears."""
