"""The checks of a whole file that is sent to a hub, which refuse what they find."""
