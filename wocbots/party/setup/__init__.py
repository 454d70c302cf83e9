"""From a party's table and flags to a party that is ready to join, or to a dry run of that."""
