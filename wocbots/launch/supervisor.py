"""Starting a process again when it dies, with a wait that grows while it keeps dying."""

import time
from collections.abc import Callable, Sequence

from wocbots.launch.processes import Processes

FIRST_DELAY_SECONDS = 1
LONGEST_DELAY_SECONDS = 60  # and a process that has run this long starts again from the first


class Supervised:
    """A process that is restarted when it dies, after a wait that grows while it keeps dying."""

    def __init__(
        self,
        processes: Processes,
        name: str,
        arguments: Sequence[str],
        revised: Callable[[], Sequence[str]] | None = None,
    ) -> None:
        self._processes = processes
        self._name = name
        self._arguments = revised or (lambda: arguments)
        self._delay = 0
        self._start(arguments)

    def check(self, say: Callable[[str], None]) -> None:
        """Report a death, or restart the process once its wait is over. This never blocks, so call it often."""
        if self._pending and time.monotonic() >= self._starts_at:
            self._start(self._pending)
        elif self.process.has_ended and self.process in self._processes.children:
            self._processes.forget(self.process)
            ending = f"{self._name} has stopped, with status {self.process.process.returncode}."
            say(" ".join(filter(None, (ending, self.process.last_error, self._schedule()))))

    def _start(self, arguments: Sequence[str]) -> None:
        self.process = self._processes.start(self._name, *arguments)
        self._starts_at = time.monotonic()
        self._pending: Sequence[str] = ()

    def _schedule(self) -> str:
        self._pending = self._arguments()
        if not self._pending:
            return "It is no longer in the crowd, so it stays stopped."
        ran_well = time.monotonic() - self._starts_at > LONGEST_DELAY_SECONDS
        self._delay = min(max(0 if ran_well else 2 * self._delay, FIRST_DELAY_SECONDS), LONGEST_DELAY_SECONDS)
        self._starts_at = time.monotonic() + self._delay
        return f"Restarting it in {self._delay} s."
