"""The operations of a `Store` that belong to no one question, by subject."""
