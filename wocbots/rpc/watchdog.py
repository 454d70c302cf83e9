"""Ending a long call whose server has frozen. A busy server is silent too, so its health is checked."""

import threading
from collections.abc import Callable

import grpc

from wocbots.rpc.health import is_serving

PAUSE_SECONDS = 1
ANSWER_SECONDS = 4
MOST_MISSES = 2  # in a row, since a pause of this machine can cause one


class Watchdog:
    """Checks a server while the block runs. It closes `channel`, which must be its own so no upload delays a check."""

    def __init__(self, channel: grpc.Channel, on_frozen: Callable[[], object]) -> None:
        self.found_frozen = False
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch, args=(channel, on_frozen))

    def __enter__(self) -> "Watchdog":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._thread.join()

    def _watch(self, channel: grpc.Channel, on_frozen: Callable[[], object]) -> None:
        with channel:
            misses = 0
            while misses < MOST_MISSES:
                if self._ended.wait(PAUSE_SECONDS):
                    return
                misses = misses + 1 if _is_silent(channel) else 0
        self.found_frozen = True
        on_frozen()


def _is_silent(channel: grpc.Channel) -> bool:
    """Return whether a health check times out. Any other failure will reach the watched call too."""
    try:
        is_serving(channel, ANSWER_SECONDS)
    except grpc.RpcError as failure:
        return failure.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    return False
