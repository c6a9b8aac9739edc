"""The kinds of target. Each is a file, or a folder if its tables take many forms."""
