"""The part of the crowd's trust that an agent needs in order to meet others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from wocbots.crowd import paper
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.paper import ConfidenceWeights, Stance
from wocbots.crowd.policies import PolicyRunner
from wocbots.crowd.talking import Peer
from wocbots.crowd.trust import Advice, Record
from wocbots.tables.arrays import Floats


@dataclass(frozen=True)
class TrustSnapshot:
    """What the aggregator tells one agent about everyone. No agent's word on itself is taken."""

    version: int
    records: Mapping[str, Record]
    confidence_weights: ConfidenceWeights
    advice: Mapping[str, Advice] = field(default_factory=dict)  # that this agent has had from each other

    def accepts(self, conduct: PolicyRunner, other: str) -> bool:
        """Whether an agent will meet another, or take its opinion at second hand."""
        return not conduct.policies.is_choosy or conduct.accepts(
            Peer(conduct.agent, self.records[conduct.agent]), Peer(other, self.records[other])
        )

    def heeded_by(self, conduct: PolicyRunner, authors: Iterable[str]) -> tuple[str, ...]:
        """The authors whose opinions go into an agent's second thoughts."""
        return tuple(
            name
            for name in authors
            if name == conduct.agent or (not self.records[name].suspended and self.accepts(conduct, name))
        )

    def stance(self, name: str, belief: Floats, trust: Floats) -> Stance:
        record = self.records[name]
        return Stance(
            belief, trust, paper.confidence(record, self.confidence_weights), record.prior_performance
        )

    def trust_change(self, speaker: str, belief: Floats, heard: Floats) -> Floats:
        performance = self.records[speaker].prior_performance
        return paper.trust_change(
            self.advice.get(speaker, Advice()), performance, paper.agreement(belief, heard)
        )


def trust_snapshot(crowd: Crowd, name: str) -> TrustSnapshot:
    trust = crowd.trust
    return TrustSnapshot(
        crowd.version, trust.records, crowd.settings.confidence_weights, trust.advice.get(name, {})
    )
