"""Asking a crowd with data frames: through its aggregator, or from its file."""

from wocbots.client.aio import AsyncClient
from wocbots.client.remote import Client

__all__ = ["AsyncClient", "Client"]
