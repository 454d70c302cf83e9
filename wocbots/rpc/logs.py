"""A service's log: one JSON object a line, on standard error."""

import logging

from pythonjsonlogger.json import JsonFormatter


def start_logging(service: str, level: str) -> None:
    handler = logging.StreamHandler()
    renamed = {"levelname": "level", "message": "event"}
    fields = {"service": service}
    handler.setFormatter(
        JsonFormatter(["levelname", "message"], rename_fields=renamed, static_fields=fields, timestamp=True)
    )
    logging.basicConfig(level=level.upper(), handlers=[handler])
