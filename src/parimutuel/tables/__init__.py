"""Users' files to aligned arrays, and back."""
