"""The stored records of a crowd and of a party, in SQLite or PostgreSQL."""
