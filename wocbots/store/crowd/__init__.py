"""The tables of a crowd file."""
