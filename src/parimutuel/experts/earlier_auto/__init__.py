"""Opening what the earlier designs of `auto` saved. Nothing here runs those designs."""
