"""A service's log: one JSON object a line, on standard error."""

import logging
from contextvars import ContextVar

from pythonjsonlogger.json import JsonFormatter

_round: ContextVar[str] = ContextVar("round", default="")


def note_round(round_id: str) -> None:
    """Put this id on each line that this task and its children log. `ID/2`, a second attempt, is logged as `ID`."""
    _round.set(round_id.partition("/")[0][:64])


def current_round() -> str:
    return _round.get()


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
