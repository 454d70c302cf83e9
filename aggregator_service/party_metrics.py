"""Prometheus metrics of each party: how many nodes it has, and whether its data is old, stale or drifted."""

from collections import defaultdict
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.nodes.replicas import in_service


class PartyDataMetrics(Collector):
    def __init__(self, registry: NodeRegistry) -> None:
        self._registry = registry

    def collect(self) -> Iterator[GaugeMetricFamily]:
        age = GaugeMetricFamily(
            "wocbots_party_data_age_seconds", "Age of the copy that the party answers from", labels=["party"]
        )
        stale = GaugeMetricFamily(
            "wocbots_party_data_stale",
            "1 while the party's newest data is refused or can't be read",
            labels=["party"],
        )
        drifted = GaugeMetricFamily(
            "wocbots_party_data_drifted",
            "1 while the party's data differs from what it was trained on",
            labels=["party"],
        )
        present = GaugeMetricFamily(
            "wocbots_party_nodes", "Nodes of the party that are present", labels=["party"]
        )
        by_party = defaultdict(list)
        for node in self._registry.every_node():
            by_party[next(iter(node.agents.values())).party].append(node)
        by_party.pop("", None)
        for party, nodes in by_party.items():
            present.add_metric([party], sum(not each.why_away() for each in nodes))
            node = in_service(nodes)[0]
            if node.data and (seconds := node.data_age) is not None:
                age.add_metric([party], seconds)
                stale.add_metric([party], node.data.stale)
                drifted.add_metric([party], node.data.drifted)
        yield from (age, stale, drifted, present)
