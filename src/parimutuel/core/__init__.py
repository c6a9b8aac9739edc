"""Losses, checks of arrays, saved state and the machinery of compiled loops."""
