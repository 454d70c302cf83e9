"""A service's log: one JSON object a line, on standard error."""

import logging
from collections.abc import Collection, Iterator
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

from pythonjsonlogger.json import JsonFormatter

log = logging.getLogger(__name__)

T = TypeVar("T")

PROGRESS_SECONDS = 2.0

_round: ContextVar[str] = ContextVar("round", default="")


def note_round(round_id: str) -> None:
    """Put this id on each line that this task and its children log. `ID/2`, a second attempt, is logged as `ID`."""
    _round.set(round_id.partition("/")[0][:64])


def current_round() -> str:
    return _round.get()


class Progress:
    """Logs how far a long job has come, every few seconds. A short job logs nothing."""

    def __init__(self, event: str) -> None:
        self._event, self._since = event, monotonic()

    def note(self, **facts: object) -> None:
        if monotonic() - self._since >= PROGRESS_SECONDS:
            log.info(self._event, extra=facts)
            self._since = monotonic()


def with_progress(event: str, things: Collection[T]) -> Iterator[T]:
    progress = Progress(event)
    for done, each in enumerate(things):
        progress.note(done=done, of=len(things))
        yield each


def start_logging(service: str, level: str) -> None:
    handler = logging.StreamHandler()
    renamed = {"levelname": "level", "message": "event"}
    fields = {"service": service}
    handler.setFormatter(
        JsonFormatter(["levelname", "message"], rename_fields=renamed, static_fields=fields, timestamp=True)
    )
    handler.addFilter(_add_round)
    logging.basicConfig(level=level.upper(), handlers=[handler])
    logging.getLogger("grpc").setLevel(max(logging.INFO, logging.root.level))  # it has lines for every batch


def _add_round(record: logging.LogRecord) -> bool:
    if round_id := current_round():
        record.round = round_id
    return True
