"""Following an agent's container, by its log, until it has joined."""

import json
import time
from contextlib import suppress
from typing import Any

from wocbots.errors import StateError, UnreachableError

POLL_SECONDS = 0.3


def wait_until_joined(container: Any, name: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while True:
        container.reload()
        lines = container.logs().decode(errors="replace").splitlines()
        if container.status != "running":
            raise StateError(f"{name} did not start. {_last_words(lines, container)}")
        news = _news_of_joining(lines)
        if news.get("event") == "joined":
            return
        if time.monotonic() > deadline:
            reason = news.get("reason", "It was still starting, so give a longer --timeout.")
            raise UnreachableError(f"{name} did not join within {seconds:g} seconds. {reason}")
        time.sleep(POLL_SECONDS)


def _news_of_joining(lines: list[str]) -> dict[str, str]:
    for line in reversed(lines):
        with suppress(TypeError, ValueError):
            if (entry := dict(json.loads(line))).get("event") in ("joined", "not joined"):
                return entry
    return {}


def _last_words(lines: list[str], container: Any) -> str:
    if container.attrs["State"]["OOMKilled"]:
        return "It ran out of memory."
    return lines[-1].removeprefix("Error: ") if lines else "Its log is empty. Check that --image is wocbots'."
