"""The kinds of columns, parsing their cells, and encoding those for models."""
