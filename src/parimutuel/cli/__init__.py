"""One file a command: options in, calls down, printed result out."""
