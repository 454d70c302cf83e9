"""How the stored decisions have turned out: month by month, and for each party and agent."""
