"""`wocbots serve`: a command for each service."""
