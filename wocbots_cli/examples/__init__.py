"""Commands that need no data of your own."""
