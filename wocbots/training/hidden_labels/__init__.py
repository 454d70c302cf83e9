"""Training agents that are never sent a label, from noisy sums of labels. See docs/explanations/private-labels.md."""
