"""The part of the crowd's trust that an agent needs in order to meet others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from wocbots.crowd import equations
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.equations import ConfidenceWeights, Stance
from wocbots.crowd.pooling.trust import Advice, Record
from wocbots.data.arrays import Floats


@dataclass(frozen=True)
class TrustSnapshot:
    """What the aggregator tells one agent about itself and those whom it meets. No agent's word on itself is taken."""

    version: int
    records: Mapping[str, Record]
    confidence_weights: ConfidenceWeights
    advice: Mapping[str, Advice] = field(default_factory=dict)  # that this agent has had from each other

    def stance(self, name: str, belief: Floats, trust: Floats) -> Stance:
        record = self.records[name]
        confidence = equations.confidence(record, self.confidence_weights)
        return Stance(belief, trust, confidence, record.prior_performance)

    def trust_change(self, speaker: str, belief: Floats, heard: Floats) -> Floats:
        advice, performance = self.advice.get(speaker, Advice()), self.records[speaker].prior_performance
        return equations.trust_change(advice, performance, equations.agreement(belief, heard))


def trust_snapshot(crowd: Crowd, name: str, partners: Iterable[str]) -> TrustSnapshot:
    records = {each: crowd.trust.records[each] for each in (name, *partners)}
    advice = {each: heard for each, heard in crowd.trust.advice.get(name, {}).items() if each in records}
    return TrustSnapshot(crowd.version, records, crowd.settings.confidence_weights, advice)
