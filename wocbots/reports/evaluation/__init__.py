"""The report of `wocbots evaluate`."""
