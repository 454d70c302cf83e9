"""The column to predict, and how the labelled rows were sampled."""
