"""Checks for drift, repeated cases and leakage."""
