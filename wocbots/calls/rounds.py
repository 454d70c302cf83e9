"""The calls by which the aggregator takes a node's agents through a round."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Protocol

from wocbots.crowd.pooling.trust import Record
from wocbots.crowd.pushes import Pushes
from wocbots.data.arrays import Bools, Floats
from wocbots.data.cells import Categories
from wocbots.errors import InputError


@dataclass(frozen=True, eq=False)
class NamedCells:
    """One column of a batch. The agents that read it share this object, so that a transport packs it once."""

    name: str
    cells: Floats | Categories


@dataclass(frozen=True)
class Rows:
    """The rows of a round that one agent is sent. A party's agent gets ids, and any other its own columns."""

    round: str  # the round's id, a slash, and the number of this attempt at it
    agent: str
    version: str  # of the model to use
    count: int
    wants_pushes: bool = False
    ids: Sequence[str] = ()
    times: Floats | None = None
    purpose: str = ""  # for the party's own log
    columns: Sequence[NamedCells] = ()
    outputs: int = 1  # scores that it must give for each row


@dataclass(frozen=True)
class Answer:
    """An agent's opinion or second thought. Only an opinion comes with the four fields after `pushes`."""

    log_odds: Floats  # its scores (rows,) or (outputs, rows); NaN where the agent sits a row out
    pushes: Pushes | None = None
    unheld: Bools | None = None  # the ids that its party doesn't hold, if there are any
    unseen: Mapping[str, Bools] = field(default_factory=dict)  # by column, categories new since training
    data_note: str = ""  # how the party's data may mislead on these rows
    hears_first_opinions_only: bool = False  # so one call can ask for both of its second thoughts
    next: "Answer | None" = None  # the next stage's second thought, if that was asked for too


class RoundCalls(Protocol):
    """An agent's part in a round."""

    async def truth(self, rows: Rows) -> Answer:
        """Return the first opinion that the agent shows."""

    async def update_prediction(
        self,
        round_id: str,
        agent: str,
        stage: int,
        heard: Floats,
        wants_pushes: bool,
        next_heard: Floats | None = None,
    ) -> Answer:
        """Return the agent's second thought on what it heard (inputs, rows). Its last one closes the round.

        `next_heard` has just the single first opinions, for the next thought of an agent that hears no more.
        """

    async def close_round(self, round_id: str, agent: str) -> None:
        """Let the agent forget a round that was called off."""

    async def should_interact(self, agent: str, records: Mapping[str, Record]) -> Sequence[str]:
        """Return the agents that it declines to hear and be heard by."""

    async def update_trust(self, agent: str, record: Record) -> None:
        """Tell the agent that its record has changed."""


def reshaped(values: Floats, what: str, *shape: int) -> Floats:
    """Return the values in the shape that their receiver expects. A transport may have flattened them."""
    if values.size != prod(shape):
        raise InputError(f"{what} has {values.size:,} values where {prod(shape):,} were expected.")
    return values.reshape(shape)
