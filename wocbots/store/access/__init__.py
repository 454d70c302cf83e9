"""How the store's operations reach a crowd, and what serving it has in common for every database."""
