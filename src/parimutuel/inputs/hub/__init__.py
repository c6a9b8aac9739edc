"""A hubverse folder: its rounds and tasks, what teams submitted, and the truth."""
