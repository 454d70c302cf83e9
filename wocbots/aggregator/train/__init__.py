"""Training the parties' agents."""
