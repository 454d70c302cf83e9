"""Running pieces of work on all of a machine's cores, in worker processes that start only when they will pay."""

import atexit
import logging
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain, cycle, islice
from math import inf
from threading import Lock, Thread
from time import monotonic, sleep, thread_time
from typing import Any, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

SECONDS_WORTH_WORKERS = 1.0  # of recent work. Starting the workers costs about as much.
IDLE_SECONDS = 30  # after which the workers leave, and earlier work no longer counts as recent
PIECES_A_WORKER = (
    4  # in one part. A caller has two parts out for each worker, so a long job lets the others in.
)
RECENT_SECONDS = 10  # after a small request, for which more are expected
GAP_SECONDS = 0.012  # from the start of one piece to that of the next, meanwhile
SAFE_PATH = "PYTHONSAFEPATH"
_FAILURES = BrokenExecutor, OSError, NotImplementedError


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
    for piece in (rest := chain(waiting, rest)):
        if _workers.are_worth_using():
            yield from _workers.run(work, chain([piece], rest))
        else:
            small_requests.give_way()
            yield _workers.run_here(work, piece)


class SmallRequests:
    """Leaves gaps for small requests between the pieces of heavy work that run in this process.

    A piece may hold the interpreter's lock for 5 ms, and a request needs that lock a hundred times.
    """

    def __init__(self) -> None:
        self._last_seen = -inf
        self._gaps = Lock()  # so that many threads leave as many gaps as one

    def note(self) -> None:
        self._last_seen = monotonic()

    def give_way(self) -> None:
        """Pause, if there has been a small request lately."""
        if monotonic() - self._last_seen < RECENT_SECONDS:
            with self._gaps:
                sleep(GAP_SECONDS)


class Core:
    """One process for several calls that share what they keep in their module. Small work gets this process.

    A worker that is idle for long, or is killed, loses what was kept, so the calls must be ready for that.
    """

    def __init__(self, is_small: bool) -> None:
        self._is_remote = not is_small and _workers.are_worth_using()
        self._worker: Executor | None = None

    def run(self, work: Callable[..., T], *arguments: Any) -> T:
        if self._is_remote:
            try:
                self._worker = self._worker or _workers.next()
                return self._worker.submit(work, *arguments).result()
            except _FAILURES as error:
                _workers.give_up(error)
                self._is_remote = False
        return _workers.run_here(work, arguments)

    def start(self, work: Callable[..., None], *arguments: Any) -> None:
        """Run a last, quick call, without waiting for it or for a lock, since the garbage collector may be calling."""
        if self._is_remote:
            Thread(target=self._submit, args=(work, *arguments), daemon=True).start()
        else:
            work(*arguments)

    def _submit(self, work: Callable[..., None], *arguments: Any) -> None:
        with suppress(RuntimeError):  # the worker has gone
            assert self._worker
            self._worker.submit(work, *arguments)


class _Workers:
    def __init__(self) -> None:
        self._lock = Lock()
        self._turns: Iterator[Executor] | None = None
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

    def run(self, work: Callable[..., T], pieces: Iterator[Sequence[Any]]) -> Iterator[T]:
        """Run the pieces on the workers, each of which has its next part waiting while it works on one.

        If they can't start, or one is killed, run here the pieces that were taken, and leave the rest.
        """
        cores, parts, futures = usable_cores(), deque[list[Sequence[Any]]](), deque[Future[list[T]]]()
        try:
            while (taken := list(islice(pieces, PIECES_A_WORKER * cores))) or parts:
                earlier, each = len(parts), -(-len(taken) // cores) or 1
                parts += (new := [taken[at : at + each] for at in range(0, len(taken), each)])
                futures += [self.next().submit(_call, work, part) for part in new]
                for _ in range(earlier):
                    yield from futures.popleft().result()
                    parts.popleft()
                self._last_used = monotonic()
        except _FAILURES as error:
            self.give_up(error)
            yield from _call(work, [piece for part in parts for piece in part])

    def give_up(self, error: BaseException) -> None:
        log.warning("worker processes failed, so one core is used", extra={"reason": str(error)})
        self._turns, self._seconds = None, -IDLE_SECONDS  # they are tried again after that much more work

    def next(self) -> Executor:
        """Return the worker whose turn it is."""
        with self._lock:
            self._turns = turns = self._turns or cycle([_start_worker() for _ in range(usable_cores())])
            return next(turns)


def _start_worker() -> Executor:
    from loky import ProcessPoolExecutor

    environment = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", SAFE_PATH: "1"}
    with _safe_path():
        worker = ProcessPoolExecutor(
            1, timeout=IDLE_SECONDS, initializer=_follow, initargs=(os.getpid(),), env=environment
        )
        atexit.register(worker.shutdown)  # or loky prints an error while Python ends
        worker.submit(int)  # which starts loky's own small processes
    return worker


@contextmanager
def _safe_path() -> Iterator[None]:
    """Keep the processes that start meanwhile from importing a file of the working folder, such as a random.py."""
    before, os.environ[SAFE_PATH] = os.environ.get(SAFE_PATH, ""), "1"
    try:
        yield
    finally:
        os.environ[SAFE_PATH] = before


def _call(work: Callable[..., T], pieces: Sequence[Sequence[Any]]) -> list[T]:
    return [work(*piece) for piece in pieces]


def _follow(parent: int) -> None:
    """Make a worker leave Ctrl-C to its parent, and end with the parent even if that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            sleep(0.5)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


_workers, small_requests = _Workers(), SmallRequests()
