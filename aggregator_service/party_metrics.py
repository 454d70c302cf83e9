"""Each party's data as Prometheus metrics: how old it is, and whether it is stale or has drifted."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from wocbots.aggregator.nodes.registry import NodeRegistry


class PartyDataMetrics(Collector):
    def __init__(self, registry: NodeRegistry) -> None:
        self._registry = registry

    def collect(self) -> Iterator[GaugeMetricFamily]:
        age, stale, drifted = (
            GaugeMetricFamily(f"wocbots_party_data_{name}", meaning, labels=["party"])
            for name, meaning in (
                ("age_seconds", "Age of the copy that the party answers from"),
                ("stale", "1 while the party's newest data is refused or can't be read"),
                ("drifted", "1 while its data differs from what it was trained on"),
            )
        )
        by_party = {node.agents[name].party: node for name, node in dict(self._registry.nodes).items()}
        for party, node in by_party.items():
            if node.data and (seconds := node.data_age) is not None:
                age.add_metric([party], seconds)
                stale.add_metric([party], node.data.stale)
                drifted.add_metric([party], node.data.drifted)
        yield from (age, stale, drifted)
