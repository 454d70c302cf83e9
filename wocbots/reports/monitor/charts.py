"""The months as charts. A provisional month is drawn hollow and grey, so that it is not read as a result."""

from collections.abc import Callable, Iterator, Sequence
from threading import Lock

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from wocbots.monitoring.report import MonitorReport, Period
from wocbots.reports.charts import BLUE, GREY, ORANGE, SKY, chart, inline_svg
from wocbots.reports.monitor.tables import observed_meaning, subject
from wocbots.reports.status import main_score_title
from wocbots.targets.registry import TASKS

SIZE = 4.2, 2.9  # inches
MOST_TICKS = 4
_DRAWING = Lock()  # since matplotlib's style is shared by all threads

Estimate = tuple[float | None, float | None, float | None]


def monitor_charts(report: MonitorReport) -> list[tuple[Markup, str]]:
    """Return each chart that has something to show, with its caption."""
    with _DRAWING:
        return list(_charts(report))


def _charts(report: MonitorReport) -> Iterator[tuple[Markup, str]]:
    periods, title = report.periods, main_score_title(report.task)
    banded = [each for each in periods if each.complete and each.calibration]
    drawings: list[tuple[object, Callable[[Axes], None], str]] = [
        (
            any(each.score(report.score)[0] is not None or each.expected_roc_auc for each in periods),
            lambda axes: _score(axes, report),
            f"The {title} of each month, with its 95% interval.",
        ),
        (
            any(each.outcomes for each in periods),
            lambda axes: _calibration(axes, report),
            observed_meaning(report),
        ),
        (
            any(each.quantiles for each in periods),
            lambda axes: _spread(axes, report),
            f"The spread of {subject(report)}.",
        ),
        (
            periods,
            lambda axes: _volume(axes, periods),
            "The decisions of each month, and how many have an outcome.",
        ),
        (
            banded,
            lambda axes: _bands(axes, report, banded[-1]),
            "Calibration in the latest complete month, by fifths of its predictions.",
        ),
    ]
    for has_figures, draw, caption in drawings:
        if has_figures:
            with chart(*SIZE) as axes:
                draw(axes)
                axes.legend(
                    loc="lower left", bbox_to_anchor=(-0.12, 1), ncols=3, columnspacing=1, handletextpad=0.4
                )
                yield inline_svg(axes, caption), caption


def _score(axes: Axes, report: MonitorReport) -> None:
    _estimates(axes, report.periods, lambda each: each.score(report.score), "complete")
    _line(axes, report.periods, [each.expected_roc_auc for each in report.periods], "expected")
    axes.set_ylabel(main_score_title(report.task))


def _calibration(axes: Axes, report: MonitorReport) -> None:
    _estimates(
        axes, report.periods, lambda each: (each.observed, each.observed_low, each.observed_high), "observed"
    )
    _line(axes, report.periods, [each.expected for each in report.periods], "expected")
    _as_figures(axes, report)


def _spread(axes: Axes, report: MonitorReport) -> None:
    places = _months(axes, report.periods)
    lowest, low, median, high, highest = np.array(
        [each.quantiles or [np.nan] * 5 for each in report.periods]
    ).T
    axes.bar(places, highest - lowest, 0.7, bottom=lowest, color=SKY, alpha=0.35, label="middle 90%")
    axes.bar(places, high - low, 0.7, bottom=low, color=SKY, label="middle half")
    axes.use_sticky_edges = False
    axes.hlines(median, places - 0.35, places + 0.35, color=BLUE, linewidth=2, label="median")
    _as_figures(axes, report)


def _volume(axes: Axes, periods: Sequence[Period]) -> None:
    places = _months(axes, periods)
    axes.bar(places, [each.decisions for each in periods], 0.7, color=GREY, alpha=0.45, label="decisions")
    axes.bar(places, [each.outcomes for each in periods], 0.7, color=BLUE, label="with an outcome")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _bands(axes: Axes, report: MonitorReport, period: Period) -> None:
    expected, observed, low, high = np.array(
        [(each.expected, each.observed, each.low, each.high) for each in period.calibration]
    ).T
    axes.plot(expected, expected, "--", color=ORANGE, label="as expected")
    axes.vlines(expected, low, high, color=BLUE)
    axes.plot(expected, observed, "o", color=BLUE, label=period.period)
    axes.set(xlabel="expected", ylabel="observed")
    if TASKS[report.task].has_classes:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.locator_params(axis="x", nbins=5)
    _as_figures(axes, report)


def _estimates(axes: Axes, periods: Sequence[Period], of: Callable[[Period], Estimate], label: str) -> None:
    places, complete = _months(axes, periods), np.array([each.complete for each in periods])
    value, low, high = np.array([of(each) for each in periods], np.float64).T
    for rows, name, colour, fill in (
        (complete, label, BLUE, BLUE),
        (~complete, "provisional", GREY, "white"),
    ):
        if not np.isnan(value[rows]).all():
            axes.vlines(places[rows], low[rows], high[rows], color=colour)
            axes.plot(places[rows], value[rows], "o", color=colour, markerfacecolor=fill, label=name)


def _line(axes: Axes, periods: Sequence[Period], values: Sequence[float | None], label: str) -> None:
    if any(each is not None for each in values):
        axes.plot(_months(axes, periods), np.array(values, np.float64), ".--", color=ORANGE, label=label)


def _months(axes: Axes, periods: Sequence[Period]) -> np.ndarray:
    """Label the axis of months, and return each period's place on it. A month with no decision leaves a gap."""
    places = np.array([each.period for each in periods], "datetime64[M]").astype(int)
    ticks = np.arange(places[-1], places[0] - 1, (places[0] - places[-1] - 1) // MOST_TICKS)
    axes.set_xticks(ticks, ticks.astype("datetime64[M]").astype(str))
    axes.set_xlim(places[0] - 0.8, places[-1] + 0.8)
    return places


def _as_figures(axes: Axes, report: MonitorReport) -> None:
    if TASKS[report.task].has_classes:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
