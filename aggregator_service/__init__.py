"""The service that opens rounds, tallies them, answers clients and takes outcomes."""
