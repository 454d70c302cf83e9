"""The tables of a crowd file. The caller holds the transaction."""
