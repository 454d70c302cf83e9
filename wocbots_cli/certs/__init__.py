"""`wocbots certs`: a command for each step of mutual TLS."""
