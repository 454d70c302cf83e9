"""A party, with no transport: its data, its id matching and its agents."""
