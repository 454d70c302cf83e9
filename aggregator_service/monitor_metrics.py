"""How the live releases are doing, as Prometheus metrics: the last twelve months, and drift in recent requests."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from time import monotonic

import numpy as np
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from wocbots.aggregator.aggregator import Aggregator
from wocbots.errors import WocbotsError
from wocbots.monitoring.report import MonitorReport, Period

log = logging.getLogger(__name__)

MONTHS = 12
FRESH_SECONDS = 600  # for which the months are not worked out again
WAIT_SECONDS = 3  # after which a scrape gets the earlier figures
FEWEST = 30  # verdicts in a month whose means are given, since metrics have no login


class MonitorMetrics(Collector):
    """Works the months out on the aggregator's event `loop`, and only when they are scraped."""

    def __init__(self, aggregator: Aggregator, loop: asyncio.AbstractEventLoop) -> None:
        self._aggregator, self._loop = aggregator, loop
        self._reports: list[MonitorReport] = []
        self._refreshing: Future[None] | None = None
        self._due = 0.0

    def describe(self) -> list[GaugeMetricFamily]:
        """Name no metric, or registering this would collect them, and wait on the loop that it runs on."""
        return []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield self._drifted()
        if monotonic() >= self._due and (self._refreshing is None or self._refreshing.done()):
            self._refreshing = asyncio.run_coroutine_threadsafe(self._refresh(), self._loop)
            wait([self._refreshing], WAIT_SECONDS)
        for gauge, value_of in _by_month():
            for report in self._reports:
                for period in report.periods:
                    if (value := value_of(period)) is not None:
                        gauge.add_metric([report.question, period.period], value)
            yield gauge

    async def _refresh(self) -> None:
        since = str(np.datetime64("now", "M") - (MONTHS - 1))
        try:
            questions = [crowd.question for crowd in self._aggregator.store.all_live]
            self._reports = [await self._aggregator.about(each).monitor(since) for each in questions]
        except WocbotsError as error:
            log.warning("months not monitored", extra={"cause": str(error)})
        if any(report.periods for report in self._reports):
            self._due = monotonic() + FRESH_SECONDS

    def _drifted(self) -> GaugeMetricFamily:
        drifted = GaugeMetricFamily(
            "wocbots_request_column_drifted",
            "1 while a column of a caller's recent small requests is unlike the training rows",
            labels=["question", "caller", "column"],
        )
        for each in self._aggregator.drift.drifted(self._aggregator.store.all_live):
            drifted.add_metric([each.question, each.caller, each.column], 1)
        return drifted


def _by_month() -> list[tuple[GaugeMetricFamily, Callable[[Period], float | None]]]:
    return [
        (
            GaugeMetricFamily(
                "wocbots_month_decisions",
                "Stored decisions of each of the last twelve months",
                labels=["question", "month"],
            ),
            lambda month: month.decisions,
        ),
        (
            GaugeMetricFamily(
                "wocbots_month_outcomes_known",
                "Share of the month's cases that have an outcome",
                labels=["question", "month"],
            ),
            lambda month: month.known,
        ),
        (
            GaugeMetricFamily(
                "wocbots_month_absent",
                "Share of the month's decisions that lacked some agent's opinion",
                labels=["question", "month"],
            ),
            lambda month: month.absent / month.decisions,
        ),
        (
            GaugeMetricFamily(
                "wocbots_month_mean_prediction",
                "Mean probability or predicted number of a month with 30 verdicts or more",
                labels=["question", "month"],
            ),
            lambda month: month.mean_prediction if month.decisions - month.no_verdict >= FEWEST else None,
        ),
        (
            GaugeMetricFamily(
                "wocbots_month_psi",
                "Population stability index of the month's predictions, against the first of the twelve",
                labels=["question", "month"],
            ),
            lambda month: month.psi,
        ),
        (
            GaugeMetricFamily(
                "wocbots_month_score",
                "ROC AUC for yes or no, and otherwise D², once the month is complete",
                labels=["question", "month"],
            ),
            _score,
        ),
        (
            GaugeMetricFamily(
                "wocbots_month_calibration_gap",
                "Mean outcome less mean prediction, once the month is complete",
                labels=["question", "month"],
            ),
            _calibration_gap,
        ),
        (
            GaugeMetricFamily(
                "wocbots_month_warnings",
                "How many warnings `wocbots monitor` has for the month",
                labels=["question", "month"],
            ),
            lambda month: len(month.warnings),
        ),
    ]


def _score(month: Period) -> float | None:
    if not month.complete or month.outcomes < FEWEST:
        return None
    return month.d2 if month.roc_auc is None else month.roc_auc


def _calibration_gap(month: Period) -> float | None:
    if not month.complete or month.outcomes < FEWEST or month.observed is None or month.expected is None:
        return None
    return month.observed - month.expected
