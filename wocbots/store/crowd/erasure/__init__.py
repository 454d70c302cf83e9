"""Erasing decisions, and the records that an erasure leaves."""
