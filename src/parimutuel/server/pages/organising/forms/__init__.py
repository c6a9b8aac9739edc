"""The larger forms of an organiser's pages, and those that several pages share."""
