"""The public pages of a hub, as files for a static host."""
