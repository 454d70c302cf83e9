"""The arena: its floor plan, the agents' policies, and the walk that settles who meets whom."""
