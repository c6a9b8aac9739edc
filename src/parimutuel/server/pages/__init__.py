"""The pages, which are rendered on the server and work without scripts."""
