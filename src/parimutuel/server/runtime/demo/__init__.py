"""`serve --demo`: contests under way, and a way in as each role."""
