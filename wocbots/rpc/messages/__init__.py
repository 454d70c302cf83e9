"""Converting between protobuf messages and the library's own types."""
