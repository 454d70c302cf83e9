"""A crowd or a party's state in a SQLite file: serving it, erasing from it, copying it and replacing it."""
