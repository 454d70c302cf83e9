"""Asking a crowd with data frames: through its aggregator, or from its file."""
