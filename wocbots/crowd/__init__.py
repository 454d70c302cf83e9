"""The rules: agents, policies, the arena, meetings, tallies and trust. Numpy only, and no I/O."""
