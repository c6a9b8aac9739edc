"""How a market learns its agents' wealth and terms."""
