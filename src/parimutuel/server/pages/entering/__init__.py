"""An entrant's pages."""
