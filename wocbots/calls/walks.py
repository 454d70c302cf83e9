"""The calls by which the aggregator takes agents on a walk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from wocbots.crowd.arena.ruling import Positions, Proposal, Ruling
from wocbots.crowd.arena.walk import Venue, Walking


@dataclass(frozen=True, eq=False)
class Turn:
    """A walk as it stands. A party's agents share this object, so that a transport packs it once."""

    venue: Venue
    step: int
    positions: Positions


class WalkCalls(Protocol):
    """A node's part in a walk."""

    async def propose_move(self, agent: str, turn: Turn) -> Proposal:
        """Return where the agent would like to be placed, or to move."""

    async def confirm_moves(self, turn: Turn, proposals: Sequence[Proposal]) -> Ruling:
        """Return the node's ruling on a turn, as a peer."""


class ArenaCalls(Protocol):
    """The arena service's part in a walk."""

    async def rule(
        self, walk_id: str, walking: Walking, proposals: Sequence[Proposal], seconds: float
    ) -> Ruling | None:
        """Return the ruling on the walk's next turn, or None if the service fails."""
