"""Reading files, column types and encoding."""
