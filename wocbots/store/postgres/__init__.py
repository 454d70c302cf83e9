"""A crowd or a party's state in PostgreSQL, which any number of aggregators or nodes serve at once."""
