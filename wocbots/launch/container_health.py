"""Waiting for an agent's container to pass its health check, which means that it has joined."""

import time
from collections.abc import Iterator
from typing import Any

from wocbots.errors import StateError, UnreachableError

POLL_SECONDS = 0.3


def wait_until_joined(container: Any, name: str, seconds: float) -> None:
    """Wait for a passing health check. One after the deadline still counts, as the agent may just have joined."""
    deadline = time.monotonic() + seconds
    for check in _checks(container, name):
        if check["ExitCode"] == 0:
            return
        if time.monotonic() > deadline:
            raise UnreachableError(f"{name} did not join within {seconds:g} seconds. {_reason(check)}")


def _checks(container: Any, name: str) -> Iterator[dict[str, Any]]:
    """Yield the result of each health check, as the engine reports it."""
    seen: list[dict[str, Any]] = []
    while True:
        container.reload()
        if container.status != "running":
            raise StateError(f"{name} did not start. {_last_words(container)}")
        if (checks := container.attrs["State"]["Health"]["Log"] or []) != seen:
            yield (seen := checks)[-1]
        time.sleep(POLL_SECONDS)


def _reason(check: dict[str, Any]) -> str:
    said = check["Output"].strip().removeprefix("Error: ")
    return "It was still starting, so give a longer --timeout." if said.startswith("No node") else said


def _last_words(container: Any) -> str:
    if container.attrs["State"]["OOMKilled"]:
        return "It ran out of memory."
    if not (said := container.logs(tail=1).decode(errors="replace").strip().removeprefix("Error: ")):
        return "Its log is empty. Check that --image is wocbots'."
    if said.startswith("No such option: --health-socket"):
        return "Its image is of an earlier release. Load this release's image on the engine."
    return said
