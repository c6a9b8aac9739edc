"""The work behind each command, kept apart from its options so that --help is quick."""
