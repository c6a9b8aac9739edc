"""What tables mean: predictions, forecasts, features and truth."""
