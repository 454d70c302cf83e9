"""Noticing a statement whose answer will never come.

TCP's own timeouts miss that when a proxy accepts the traffic and drops it. A plain deadline won't do either,
since a migration or a vacuum may rightly take an hour. So each long wait is checked with the server.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Thread

SILENT_SECONDS = 10.0

_waits: dict[object, tuple[float, Callable[[Callable[[], bool]], None]]] = {}


@contextmanager
def checked_when_silent(check: Callable[[Callable[[], bool]], None]) -> Iterator[None]:
    """While the block lasts, call `check` on a new thread every `SILENT_SECONDS`.

    `check` is given a function that says whether the block is still running.
    """
    _start_watching()
    _waits[wait := object()] = time.monotonic(), check
    try:
        yield
    finally:
        del _waits[wait]


@cache
def _start_watching() -> None:
    Thread(target=_watch, name="silence", daemon=True).start()


def _watch() -> None:
    checked_at: dict[object, float] = {}
    while True:
        time.sleep(1)
        now, waits = time.monotonic(), _waits.copy()
        checked_at = {wait: checked_at.get(wait, began) for wait, (began, _) in waits.items()}
        for wait, (_, check) in waits.items():
            if now > checked_at[wait] + SILENT_SECONDS:
                checked_at[wait] = now
                Thread(target=check, args=[lambda wait=wait: wait in _waits], daemon=True).start()
