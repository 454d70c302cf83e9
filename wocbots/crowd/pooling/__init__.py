"""Weighing opinions into one, and the trust that is fitted to them."""
