"""`wocbots game`, and `wocbots panel`."""
