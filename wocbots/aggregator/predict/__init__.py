"""Taking requests through rounds, and recording their verdicts."""
