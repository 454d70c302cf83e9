"""Asking a crowd with data frames: through its aggregator, or from its file."""

from wocbots.client.remote import Client

__all__ = ["Client"]
