"""The ways in which an agent's model is fitted."""
