"""The table of `forecast`: its experts, its rounds, and when its truths become known."""
