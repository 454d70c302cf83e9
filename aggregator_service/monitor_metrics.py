"""How the live releases are doing, as Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from wocbots.aggregator.aggregator import Aggregator


class MonitorMetrics(Collector):
    def __init__(self, aggregator: Aggregator) -> None:
        self._aggregator = aggregator

    def collect(self) -> Iterator[GaugeMetricFamily]:
        drifted = GaugeMetricFamily(
            "wocbots_request_column_drifted",
            "1 while a column of a caller's recent small requests is unlike the training rows",
            labels=["question", "caller", "column"],
        )
        for each in self._aggregator.drift.drifted(self._aggregator.store.all_live):
            drifted.add_metric([each.question, each.caller, each.column], 1)
        yield drifted
