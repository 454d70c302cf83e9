"""The process that serves agents."""
