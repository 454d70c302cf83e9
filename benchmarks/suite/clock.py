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
    """The median seconds of each. They take turns, so that a machine whose speed drifts slows both alike."""
    _warm_up, *turns = [(rest(), seconds(one), seconds(other)) for _ in range(times + 1)]
    return median(first for _, first, _ in turns), median(second for _, _, second in turns)
