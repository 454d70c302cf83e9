"""Direct meetings between nodes, which only the paper's rules hold."""
