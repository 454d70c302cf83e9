"""How the store's operations reach a crowd: directly, or as an aggregator serves it."""
