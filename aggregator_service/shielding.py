"""Finishing a change even if its caller leaves."""

import asyncio
import logging
from collections.abc import Awaitable
from typing import TypeVar

from wocbots.errors import WocbotsError

log = logging.getLogger(__name__)

T = TypeVar("T")


async def shielded(change: Awaitable[T]) -> T:
    """Return the change's result. If the caller leaves, the change goes on, and a refusal is only logged."""
    task = asyncio.ensure_future(change)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        task.add_done_callback(_log_failure)
        raise


def _log_failure(task: asyncio.Future[T]) -> None:
    error = None if task.cancelled() else task.exception()
    if isinstance(error, WocbotsError):  # its message may quote the caller's cells
        log.warning("change refused after its caller left", extra={"error": type(error).__name__})
    elif error:
        log.error("change failed after its caller left", exc_info=error)
