"""The background work: closing rounds once their uploads are in, and scoring them."""
