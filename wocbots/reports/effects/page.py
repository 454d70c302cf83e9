"""Effects as a page. Its curves are drawn by the template, since a party's install has no plotting library."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from wocbots.crowd.explain.effects import ColumnEffect, EffectsReport
from wocbots.reports.effects.text import EffectsWording, curve_of
from wocbots.reports.page import render_page
from wocbots.reports.short_names import short_names

LEFT, RIGHT, TOP, BOTTOM = 62, 350, 12, 150  # of the plot, in a picture that is 360 wide
TALLEST_BAR = 22  # of those that show how common each value is
CROWDED = 0.1  # of the range. If half of the values lie within so little, they are spaced evenly instead.


@dataclass(frozen=True)
class Plot:
    """One curve, in the picture's coordinates."""

    points: list[tuple[float, float, float]]  # x, y, and the height of the bar
    across: list[tuple[float, str]]  # ticks
    up: list[tuple[float, str]]
    zero: float
    is_evenly_spaced: bool


def effects_page(report: EffectsReport) -> str:
    words = EffectsWording(report)
    return render_page(
        "effects.html",
        words.title,
        report=report,
        words=words,
        short=short_names(each.column for each in report.columns),
        plot=partial(_plot, words),
    )


def _plot(words: EffectsWording, column: ColumnEffect, output: int) -> Plot | None:
    """Lay out the curve of a number, a date or a time."""
    points = [point for point in column.points if point.value is not None]
    if len(points) < 2:
        return None
    values, half = np.array([point.value for point in points]) / 2, len(points) // 2
    is_crowded = half > 2 and (values[half:] - values[:-half]).min() < CROWDED * np.ptp(values)
    values = np.arange(len(points)) if is_crowded else values
    xs = (LEFT + (RIGHT - LEFT) * ((values - values[0]) / np.ptp(values))).round(1)

    low, high = words.scale

    def y(effect: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (effect - low) / (high - low or 1), 1)

    bars = [round(TALLEST_BAR * each.share / max(point.share for point in points), 1) for each in points]
    middle = int(np.abs(xs - (LEFT + RIGHT) / 2).argmin())
    has_room = abs(xs[middle] - (LEFT + RIGHT) / 2) < 30 and max(len(each.label) for each in points) <= 10
    return Plot(
        list(zip(xs.tolist(), map(y, curve_of(column, output)), bars, strict=True)),
        [(xs[place], points[place].label) for place in ((0, middle, -1) if has_room else (0, -1))],
        [
            (y(each), words.figure(each, "+" if each else ""))
            for each in (0.0, low, high)
            if not each or abs(y(each) - y(0)) > 14
        ],
        y(0),
        bool(is_crowded),
    )
