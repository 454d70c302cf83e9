"""Commands that ask a crowd, and tell it what happened."""
