"""`wocbots` commands as child processes that never outlive this one."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self

from wocbots.errors import StateError

START_SECONDS = 120
STOP_SECONDS = 10

Entry = dict[str, Any]


class ServiceProcess:
    """One `wocbots serve ...` process, and the entries of its log."""

    def __init__(self, name: str, arguments: list[str], on_entry: Callable[[str, Entry], None]) -> None:
        self.name = name
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "wocbots_cli", *arguments, "--stop-with-parent"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            env=_environment(),
            start_new_session=True,  # Ctrl-C reaches only the parent, which stops them in order
        )
        self._firsts: dict[str, Entry] = {}
        self._last_words = ""
        self._news = threading.Condition()
        self._ended = False
        threading.Thread(target=self._read, args=(on_entry,), daemon=True).start()

    def wait_for(self, event: str) -> Entry:
        """The first log entry for this event. If the process ends instead, its last words are the error."""
        with self._news:
            self._news.wait_for(lambda: event in self._firsts or self._ended, START_SECONDS)
        if event not in self._firsts:
            raise StateError(
                self._last_words.removeprefix("Error: ") or f"The {self.name} process did not start."
            )
        return self._firsts[event]

    @property
    def address(self) -> str:
        return str(self.wait_for("listening")["address"])

    def _read(self, on_entry: Callable[[str, Entry], None]) -> None:
        assert self.process.stderr is not None
        with self.process.stderr as lines:
            for line in lines:
                try:
                    entry = dict(json.loads(line))
                except (TypeError, ValueError):
                    self._last_words = line.strip()
                    entry = {"level": "PLAIN", "event": line.rstrip()}
                on_entry(self.name, entry)
                with self._news:
                    self._firsts.setdefault(entry["event"], entry)
                    self._news.notify_all()
        with self._news:
            self._ended = True
            self._news.notify_all()


def _environment() -> dict[str, str]:
    """A child's flags are all given, so settings meant for other services must not reach it."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("WOCBOTS_") or name == "WOCBOTS_PASSWORD"
    }
    return {"OMP_NUM_THREADS": "1", **kept}  # there are more processes than cores already


class Processes:
    """Starts children, and stops them all when the block ends."""

    def __init__(self, on_entry: Callable[[str, Entry], None] = lambda name, entry: None) -> None:
        self.children: list[ServiceProcess] = []
        self._on_entry = on_entry

    def start(self, name: str, *arguments: object) -> ServiceProcess:
        self.children.append(ServiceProcess(name, [str(each) for each in arguments], self._on_entry))
        return self.children[-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for child in reversed(self.children):
            child.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child in self.children:
            try:
                child.process.wait(deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                child.process.kill()
                child.process.wait()
            assert child.process.stdin is not None
            child.process.stdin.close()
