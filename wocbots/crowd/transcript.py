"""All that was said in a round. With the crowd's trust, it gives the verdicts again, exactly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.walk import Meeting, Walk
from wocbots.tables.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class RoundContext:
    """What the rows of a round share."""

    roster: Mapping[str, str]  # each agent present, and the version of its model
    absent: Mapping[str, str]  # each other agent, and why
    unheeded: tuple[str, ...]  # present, but suspended: its opinions are noted and not counted
    walk: Walk
    declined: tuple[int, ...] = ()  # the meetings, by number, that one side would not hold
    quorum: int = 1

    def held(self) -> Iterator[tuple[int, Meeting]]:
        return (
            (number, each) for number, each in enumerate(self.walk.meetings) if number not in self.declined
        )


def round_context(
    crowd: Crowd, roster: Sequence[Agent], absent: Mapping[str, str], walk: Walk, quorum: int
) -> RoundContext:
    unheeded = tuple(agent.name for agent in roster if crowd.trust.records[agent.name].suspended)
    return RoundContext(
        {agent.name: agent.version for agent in roster}, absent, unheeded, walk, quorum=quorum
    )


@dataclass(frozen=True)
class Transcript:
    """Agents are in the roster's order, and every array's last axis is the rows."""

    context: RoundContext
    opinions: Floats  # (stages, agents, rows); NaN where an agent sat out
    unheld: Bools  # (agents, rows); true where the reason was an id that its party doesn't hold
    # Paper rules only, else no meetings: (meetings, 2, 2, rows). For the caller and then the guest,
    # the belief it heard and its own afterwards.
    beliefs: Floats
    # Cells of unknown categories, by column. It is not stored.
    unseen: Mapping[str, int] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return self.opinions.shape[-1]

    def take(self, rows: Ints | Bools | slice) -> "Transcript":
        return replace(
            self,
            opinions=self.opinions[..., rows],
            unheld=self.unheld[..., rows],
            beliefs=self.beliefs[..., rows],
        )

    def by_author(self) -> dict[str, Floats]:
        """Each agent's opinions (stages, rows)."""
        return {name: self.opinions[:, place] for place, name in enumerate(self.context.roster)}

    def heeded(self) -> dict[str, Floats]:
        return {name: said for name, said in self.by_author().items() if name not in self.context.unheeded}
