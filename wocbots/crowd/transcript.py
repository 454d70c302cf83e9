"""All that was said in a round. With the crowd's trust, it gives the verdicts again, exactly."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from wocbots.crowd.arena.walk import Walk
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pushes import Pushes
from wocbots.data.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class RoundContext:
    """What the rows of a round share."""

    roster: Mapping[str, str]  # each agent present, and the version of its model
    absent: Mapping[str, str]  # each other agent, and why
    suspended: tuple[str, ...]  # present, and their opinions are noted but not counted
    walk: Walk
    declined: tuple[int, ...] = ()  # the meetings, by number, that one side would not hold
    quorum: int = 1
    # Whom each listener declined or was declined by.
    declined_peers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # For each listener, the agents whose nodes now refuse its party.
    refused_by: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    lacking: tuple[str, ...] = ()  # required parties with no agent that counts; no row gets a verdict
    # A sentence on each party whose data was stale or had drifted.
    data_notes: Mapping[str, str] = field(default_factory=dict)
    early: tuple[str, ...] = ()  # who were sent only first opinions, if anything, for their last thought

    def excluded_for(self, listener: str) -> tuple[str, ...]:
        return (*self.suspended, *self.declined_peers.get(listener, ()))


def round_context(
    crowd: Crowd, absent: Mapping[str, str], quorum: int = 1, required: Collection[str] = ()
) -> RoundContext:
    roster = {agent.name: agent.version for agent in crowd.agents if agent.name not in absent}
    suspended = tuple(name for name in roster if crowd.trust.records[name].suspended)
    counted = roster.keys() - suspended
    lacking = tuple(party for party in required if counted.isdisjoint(crowd.agents_of(party)))
    return RoundContext(roster, absent, suspended, crowd.walk, quorum=quorum, lacking=lacking)


@dataclass(frozen=True)
class Transcript:
    """Agents are in the roster's order, and every array's last axis is the rows."""

    context: RoundContext
    # (stages, agents, rows); NaN where an agent had no opinion. With several outputs, a stage has a place for each.
    opinions: Floats
    unheld: Bools  # (agents, rows); true where the reason was an id that its party doesn't hold
    # Only of direct meetings: (meetings, 2, 2, rows). For the caller and then the guest,
    # the belief it heard and its own afterwards.
    beliefs: Floats
    # Cells of unknown categories, by column. It is not stored.
    unseen: Mapping[str, Bools] = field(default_factory=dict)
    pushes: tuple[Pushes, ...] = ()  # only if reasons were asked for. They are not stored.

    @property
    def rows(self) -> int:
        return self.opinions.shape[-1]

    @property
    def unseen_counts(self) -> dict[str, int]:
        return {name: int(cells.sum()) for name, cells in self.unseen.items() if cells.any()}

    def take(self, rows: Ints | Bools | slice) -> "Transcript":
        return replace(
            self,
            opinions=self.opinions[..., rows],
            unheld=self.unheld[..., rows],
            beliefs=self.beliefs[..., rows],
            unseen={name: cells[rows] for name, cells in self.unseen.items()},
            pushes=tuple(each.take(rows) for each in self.pushes),
        )

    def by_author(self) -> dict[str, Floats]:
        """Return each agent's opinions (stages, rows)."""
        return {name: self.opinions[:, place] for place, name in enumerate(self.context.roster)}

    def counted(self) -> dict[str, Floats]:
        """Return the opinions of the agents that are not suspended."""
        return {name: said for name, said in self.by_author().items() if name not in self.context.suspended}


def transcript_of(context: RoundContext, opinions: Floats) -> Transcript:
    """Return the transcript of a round with no direct meetings, in which every id was held."""
    no_beliefs = np.empty((0, 2, 2, opinions.shape[-1]), np.float32)
    return Transcript(context, opinions, np.zeros(opinions.shape[1:], bool), no_beliefs)
