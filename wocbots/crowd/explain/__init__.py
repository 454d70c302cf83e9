"""Explanations of verdicts, their reasons, and notes on them."""
