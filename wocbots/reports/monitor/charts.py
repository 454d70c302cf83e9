"""The months as charts. A provisional month is drawn hollow and grey, so that it is not read as a result."""

from collections.abc import Callable, Sequence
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
    periods = report.periods
    captions: dict[Callable[[Axes, MonitorReport], None], str] = {}
    if any(each.score(report.score)[0] is not None or each.expected_roc_auc for each in periods):
        captions[_score] = f"The {main_score_title(report.task)} of each month, with its 95% interval."
    if any(each.outcomes for each in periods):
        captions[_calibration] = observed_meaning(report)
    if any(each.quantiles for each in periods):
        captions[_spread] = f"The spread of {subject(report)}."
    if periods:
        captions[_volume] = "The decisions of each month, and how many have an outcome."
    if any(each.complete and each.calibration for each in periods):
        captions[_bands] = "Calibration in the latest complete month, by fifths of its predictions."
    charts = []
    for draw, caption in captions.items():
        with _DRAWING, chart(*SIZE) as axes:
            draw(axes, report)
            axes.legend(
                loc="lower left", bbox_to_anchor=(-0.12, 1), ncols=3, columnspacing=1, handletextpad=0.4
            )
            charts.append((inline_svg(axes, caption), caption))
    return charts


def _score(axes: Axes, report: MonitorReport) -> None:
    periods = report.periods
    _estimates(axes, periods, [each.score(report.score) for each in periods], "complete")
    _expected(axes, periods, [each.expected_roc_auc for each in periods])
    axes.set_ylabel(main_score_title(report.task))


def _calibration(axes: Axes, report: MonitorReport) -> None:
    periods = report.periods
    _estimates(axes, periods, [each.score("observed") for each in periods], "observed")
    _expected(axes, periods, [each.expected for each in periods])
    _as_figures(axes, report)


def _spread(axes: Axes, report: MonitorReport) -> None:
    places = _months(axes, report.periods)
    quantiles = [each.quantiles or [np.nan] * 5 for each in report.periods]
    lowest, low, median, high, highest = np.array(quantiles).T
    axes.bar(places, highest - lowest, 0.7, bottom=lowest, color=SKY, alpha=0.35, label="middle 90%")
    axes.bar(places, high - low, 0.7, bottom=low, color=SKY, label="middle half")
    axes.use_sticky_edges = False
    axes.hlines(median, places - 0.35, places + 0.35, color=BLUE, linewidth=2, label="median")
    _as_figures(axes, report)


def _volume(axes: Axes, report: MonitorReport) -> None:
    periods, places = report.periods, _months(axes, report.periods)
    axes.bar(places, [each.decisions for each in periods], 0.7, color=GREY, alpha=0.45, label="decisions")
    axes.bar(places, [each.outcomes for each in periods], 0.7, color=BLUE, label="with an outcome")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _bands(axes: Axes, report: MonitorReport) -> None:
    period = [each for each in report.periods if each.complete and each.calibration][-1]
    bands = [(each.expected, each.observed, each.low, each.high) for each in period.calibration]
    expected, observed, low, high = np.array(bands).T
    axes.plot(expected, expected, "--", color=ORANGE, label="as expected")
    axes.vlines(expected, low, high, color=BLUE)
    axes.plot(expected, observed, "o", color=BLUE, label=period.period)
    axes.set(xlabel="expected", ylabel="observed")
    if TASKS[report.task].has_classes:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.locator_params(axis="x", nbins=5)
    _as_figures(axes, report)


def _estimates(axes: Axes, periods: Sequence[Period], found: Sequence[Estimate], label: str) -> None:
    places, complete = _months(axes, periods), np.array([each.complete for each in periods])
    value, low, high = np.array(found, np.float64).T
    styles = (complete, label, BLUE, BLUE), (~complete, "provisional", GREY, "white")
    for rows, name, colour, fill in styles:
        if not np.isnan(value[rows]).all():
            axes.vlines(places[rows], low[rows], high[rows], color=colour)
            axes.plot(places[rows], value[rows], "o", color=colour, markerfacecolor=fill, label=name)


def _expected(axes: Axes, periods: Sequence[Period], values: Sequence[float | None]) -> None:
    if any(each is not None for each in values):
        axes.plot(_months(axes, periods), np.array(values, np.float64), ".--", color=ORANGE, label="expected")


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
