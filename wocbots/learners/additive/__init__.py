"""Additive tables, which learn from noisy sums of labels. docs/labels.md has the method."""
