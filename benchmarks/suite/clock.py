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
