"""Reaching a crowd that is kept in a SQLite file: serving it, asking it at rest, erasing and restoring it."""
