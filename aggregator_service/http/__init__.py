"""The aggregator's HTTP front."""
