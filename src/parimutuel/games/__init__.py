"""Repeated zero-sum games."""
