"""An organiser's pages."""
