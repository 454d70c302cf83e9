"""One module for each kind of file. Each has a `read` that gives frames of at most so many rows."""
