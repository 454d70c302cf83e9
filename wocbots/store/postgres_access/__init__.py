"""Serving a crowd that is kept in PostgreSQL, beside any number of other aggregators."""
