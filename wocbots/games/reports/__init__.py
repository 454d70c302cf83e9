"""Studies and panels laid out for people."""
