"""Small neural networks, which learn from labels in the clear. No other learner imports torch."""
