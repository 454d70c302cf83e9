"""Tables of data: reading them, their columns, ids and labels, and the checks on them."""
