"""Learners that predict a row and then learn from it, each with its guarantee."""
