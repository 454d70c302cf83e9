"""Commands on a crowd's decisions and releases."""
