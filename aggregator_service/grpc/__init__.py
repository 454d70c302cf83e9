"""The aggregator's gRPC front."""
