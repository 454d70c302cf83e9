"""The ids by which parties agree on a row."""
