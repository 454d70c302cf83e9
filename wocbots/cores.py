"""Running pieces of work on all of a machine's cores, in worker processes that start only when they will pay."""

import atexit
import logging
import os
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from threading import Lock, Thread
from time import monotonic, sleep, thread_time
from typing import Any, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

SECONDS_WORTH_WORKERS = 1.0  # of recent work. Starting the workers costs about as much.
IDLE_SECONDS = 30  # after which the workers leave, and earlier work no longer counts as recent
PIECES_A_WORKER = 4  # that one caller hands out at a time, so that a long job lets the others in
SAFE_PATH = "PYTHONSAFEPATH"


@cache
def usable_cores() -> int:
    """Return how many cores this process may use, by its affinity, its container's limit and LOKY_MAX_CPU_COUNT."""
    from loky import cpu_count

    return cpu_count()


def on_all_cores(work: Callable[..., T], pieces: Iterable[Sequence[Any]]) -> Iterator[T]:
    """Yield `work(*piece)` for each piece, in order. `work` is a module's function, and has no side effect.

    A lone piece runs in the calling thread. So does all work until there has been enough of it to pay for workers.
    """
    rest = iter(pieces)
    if len(waiting := list(islice(rest, 2))) < 2:
        yield from (work(*piece) for piece in waiting)
        return
    while waiting:
        if _workers.are_worth_using():
            waiting += islice(rest, PIECES_A_WORKER * usable_cores() - len(waiting))
            yield from _workers.run(work, waiting)
        else:
            yield from (_workers.run_here(work, piece) for piece in waiting)
        waiting = list(islice(rest, 1))


class _Workers:
    def __init__(self) -> None:
        self._lock = Lock()
        self._pool: Executor | None = None
        self._seconds = 0.0  # of the recent work that ran in this process
        self._last_used = 0.0

    def are_worth_using(self) -> bool:
        if monotonic() - self._last_used > IDLE_SECONDS:
            self._seconds = 0
        self._last_used = monotonic()
        return self._seconds >= SECONDS_WORTH_WORKERS and usable_cores() > 1

    def run_here(self, work: Callable[..., T], piece: Sequence[Any]) -> T:
        started = thread_time()
        result = work(*piece)
        self._seconds += thread_time() - started
        return result

    def run(self, work: Callable[..., T], pieces: Sequence[Sequence[Any]]) -> list[T]:
        """Run the pieces on the workers. If those can't start, or one is killed, run the pieces here."""
        try:
            each = -(-len(pieces) // usable_cores())
            return list(self._started().map(partial(_call, work), pieces, chunksize=each))
        except (BrokenExecutor, OSError, NotImplementedError) as error:
            log.warning("worker processes failed, so one core is used", extra={"reason": str(error)})
            self._pool, self._seconds = None, -IDLE_SECONDS  # they are tried again after that much more work
            return [work(*piece) for piece in pieces]

    def _started(self) -> Executor:
        from loky import ProcessPoolExecutor

        with self._lock:
            if not self._pool:
                with _safe_path():
                    self._pool = ProcessPoolExecutor(
                        usable_cores(),
                        timeout=IDLE_SECONDS,
                        initializer=_follow,
                        initargs=(os.getpid(),),
                        env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", SAFE_PATH: "1"},
                    )
                    atexit.register(self._pool.shutdown)  # or loky prints an error while Python ends
                    self._pool.submit(int)  # which starts loky's own small processes
            return self._pool


@contextmanager
def _safe_path() -> Iterator[None]:
    """Keep the processes that start meanwhile from importing a file of the working folder, such as a random.py."""
    before, os.environ[SAFE_PATH] = os.environ.get(SAFE_PATH, ""), "1"
    try:
        yield
    finally:
        os.environ[SAFE_PATH] = before


def _call(work: Callable[..., T], piece: Sequence[Any]) -> T:
    return work(*piece)


def _follow(parent: int) -> None:
    """Make a worker leave Ctrl-C to its parent, and end with the parent even if that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            sleep(0.5)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


_workers = _Workers()
