"""The metrics. Each file here enrols its own."""
