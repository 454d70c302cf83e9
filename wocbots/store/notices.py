"""What the aggregators of one crowd tell each other: who is there, how a training is going, and what to drop.

A notice is JSON under a kind and a subject. It describes the present, and no decision rests on it.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TypeVar

from wocbots.crowd.answers import Receipt, TrainingReport
from wocbots.crowd.crowd import Crowd
from wocbots.store.access.interface import Access
from wocbots.store.codec import json_converter
from wocbots.store.sql import Sql

T = TypeVar("T")

_JSON = json_converter()


@dataclass(frozen=True)
class Presence:
    """One aggregator, as the others know it."""

    name: str
    is_ready: bool  # whether it takes calls
    # By the id of each node that it can reach: the node's party, or one of its agents.
    nodes: Mapping[str, str]
    flags: Mapping[str, str]  # the settings that all aggregators should have alike


@dataclass(frozen=True)
class TrainingState:
    job: str
    ledger_start: int = 0  # how many entries the privacy ledger had when the training began
    steps: tuple[str, ...] = ()
    report: TrainingReport | None = None
    error: str = ""
    error_kind: str = ""  # the name of a class in `wocbots.errors`

    @property
    def has_ended(self) -> bool:
        return bool(self.report or self.error)


@dataclass(frozen=True)
class Reweighted:
    """What came of a question's latest reweighting."""

    training: str  # whose agents it weighed
    receipt: Receipt


class Notices:
    def __init__(self, access: Access) -> None:
        self._access = access

    async def presences(self) -> dict[str, Presence]:
        """Return what each aggregator last said of itself, by its id. It may have ended since."""
        return await self._read("aggregator", Presence)

    async def post_presence(self, aggregator: str, presence: Presence) -> None:
        await self._access.write(lambda file: _put(file.sql, "aggregator", {aggregator: presence}))

    async def clear_presences(self, aggregators: Collection[str]) -> None:
        query = "DELETE FROM notices WHERE kind = 'aggregator' AND subject IN :ids"
        await self._access.write(lambda file: file.sql.run(query, ids=list(aggregators)))

    async def withdrawals(self) -> dict[str, str]:
        """Return, for each subject that aggregators were told to drop, a mark that is new each time."""
        return await self._read("withdrawal", str)

    async def add_withdrawals(self, marks: Mapping[str, str]) -> None:
        """Return once every other aggregator has been told."""
        await self._access.write(lambda file: _put(file.sql, "withdrawal", marks), changes_crowd=True)

    async def latest_training(self) -> TrainingState | None:
        return (await self._read("training", TrainingState)).get("")

    async def begin_training(self, state: TrainingState) -> None:
        def begin(sql: Sql) -> None:
            _put(sql, "training", {"": state})
            _put(sql, "cancellation", {"": ""})

        await self._access.write(lambda file: begin(file.sql))

    async def update_training(self, state: TrainingState) -> None:
        """Store the training's state, unless another has begun since or this one has its report already."""

        def update(sql: Sql) -> None:
            stored = _all(sql, "training", TrainingState).get("")
            if stored and stored.job == state.job and not stored.report:
                _put(sql, "training", {"": state})

        await self._access.write(lambda file: update(file.sql))

    async def is_cancelled(self, job: str) -> bool:
        return (await self._read("cancellation", str)).get("") == job

    async def cancel_training(self, job: str) -> None:
        await self._access.write(lambda file: _put(file.sql, "cancellation", {"": job}))

    async def reweightings(self) -> dict[str, Reweighted]:
        """Return the latest reweighting of each question that has had one."""
        return await self._read("reweighting", Reweighted)

    async def _read(self, kind: str, form: type[T]) -> dict[str, T]:
        return await self._access.read(lambda file: _all(file.sql, kind, form))


def note_reweighting(sql: Sql, weighed: Crowd, receipt: Receipt) -> Receipt:
    _put(sql, "reweighting", {weighed.question: Reweighted(weighed.training, receipt)})
    return receipt


def _all(sql: Sql, kind: str, form: type[T]) -> dict[str, T]:
    found = sql.rows("SELECT subject, value FROM notices WHERE kind = :kind", kind=kind)
    return {subject: _JSON.structure(json.loads(value), form) for subject, value in found}


def _put(sql: Sql, kind: str, values: Mapping[str, object]) -> None:
    for subject, value in values.items():
        sql.put("notices", kind=kind, subject=subject, value=json.dumps(_JSON.unstructure(value)))
