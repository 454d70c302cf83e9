"""The service that runs hybrid games."""
