"""The calls to a node, carried by gRPC."""
