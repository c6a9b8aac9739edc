"""Talking to a server, with none of its dependencies."""
