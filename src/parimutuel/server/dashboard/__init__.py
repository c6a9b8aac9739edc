"""What the public pages show of closed rounds: forecasts, observations and detailed scores."""
