"""Certificates, and who is calling."""
