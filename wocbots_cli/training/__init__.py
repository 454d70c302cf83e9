"""Commands that make or change a crowd."""
