"""Stopping a training that runs on a thread, when the task that waits for it is cancelled."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

from wocbots.errors import StateError

T = TypeVar("T")

_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


async def on_cancellable_thread(work: Callable[[], T]) -> T:
    _cancelled.set(cancelled := Event())
    try:
        return await asyncio.to_thread(work)
    finally:
        cancelled.set()


def stop_if_cancelled() -> None:
    if (cancelled := _cancelled.get()) and cancelled.is_set():
        raise StateError("The training was cancelled.")
