"""The tables of a party's model file."""
