"""From beliefs to prices, wealth and learning."""
