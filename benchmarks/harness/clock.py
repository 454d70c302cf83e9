"""Timing."""

from collections.abc import Callable
from statistics import median
from time import perf_counter


def seconds(work: Callable[[], object]) -> float:
    started = perf_counter()
    work()
    return perf_counter() - started


def median_seconds(work: Callable[[], object], times: int) -> float:
    """After one run to warm up."""
    work()
    return median(seconds(work) for _ in range(times))


def side_by_side(
    one: Callable[[], object],
    other: Callable[[], object],
    times: int,
    rest: Callable[[], object] = lambda: None,
) -> tuple[float, float]:
    """The median seconds of each. They take turns, also at going first, so that drift and rests touch both alike."""
    taken: tuple[list[float], list[float]] = [], []
    for turn in range(times + 1):
        rest()
        for which in (turn % 2, 1 - turn % 2):
            taken[which].append(seconds((one, other)[which]))
    return median(taken[0][1:]), median(taken[1][1:])  # the first turn warms up
