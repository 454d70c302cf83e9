"""The calls that the aggregator makes of a node, whatever carries them."""
