"""The files of `blend`: which model each belongs to, and how their rows line up."""
