"""Commands that start a crowd's processes and look after them."""
