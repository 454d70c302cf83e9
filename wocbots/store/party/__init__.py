"""The tables of a party's state."""
