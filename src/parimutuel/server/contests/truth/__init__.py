"""The truths of a contest's rounds, and the observations that they may come from."""
