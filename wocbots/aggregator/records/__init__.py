"""Releases, outcomes, and the upkeep of the records."""
