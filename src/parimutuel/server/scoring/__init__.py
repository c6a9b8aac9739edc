"""From closed rounds and their truth to the standings."""
