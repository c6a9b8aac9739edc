"""The pages for anyone who may see a contest or a hub."""
