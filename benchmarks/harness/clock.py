"""Timing."""

from collections.abc import Callable
from contextlib import suppress
from statistics import median
from time import perf_counter
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    wall: float
    processor: (
        float  # seconds of this process and of all that it started, which a busy machine changes little
    )


def cost(work: Callable[[], object]) -> Cost:
    before, wall = processor_seconds(), seconds(work)
    return Cost(wall, processor_seconds() - before)


def processor_seconds(pid: int | None = None) -> float:
    """Return what a process and its descendants have used so far. By default it is this process."""
    process, used = psutil.Process(pid), 0.0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            used += sum(each.cpu_times()[:4])
    return used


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
