"""Additive tables, which learn from noisy sums of labels. docs/explanations/private-labels.md has the method."""
