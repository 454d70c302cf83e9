"""The aggregator, with no transport: it predicts, trains, keeps track of nodes, and keeps the records."""
