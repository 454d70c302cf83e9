"""Models from elsewhere, which give an agent's first opinion."""
