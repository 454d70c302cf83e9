"""Storing a request's verdicts as decisions, once however often the request is sent."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from zlib import crc32

import numpy as np
from prometheus_client import Counter

from wocbots.aggregator.agents import Agents
from wocbots.aggregator.predict.request_batch import MOST_ROWS, Decided
from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.tally import tally
from wocbots.data.arrays import Floats
from wocbots.data.cells import Categories
from wocbots.errors import InputError
from wocbots.store.crowd.decisions import NewRound, Origin, StoredRound
from wocbots.store.store import Store

_VERDICTS = Counter("wocbots_verdicts", "Decisions made", ["decided"])
_BY_QUESTION = Counter(
    "wocbots_question_verdicts", "Decisions made on each question", ["question", "decided"]
)


async def record(
    store: Store, agents: Agents, batch: Batch, caller: str, rounds: Sequence[Decided]
) -> list[Decided]:
    """Return the rounds with their decisions' numbers. A retry gets the verdicts that were first given."""
    is_big = batch.rows >= MOST_ROWS
    checksum = await agents.compute(partial(_checksum, batch), caller, is_big) if batch.request_id else 0
    origin = Origin(caller, batch.threshold or rounds[0].crowd.threshold, batch.request_id, checksum)
    new = [
        NewRound(
            each.crowd.version,
            part.ids,
            each.transcript,
            each.verdicts.probability,
            each.log_id,
            each.verdicts.reasons,
            part.times,
            each.verdicts.details,
            _exposures_of(part, each.crowd),
        )
        for each, part in zip(rounds, batch.split(rounds[0].transcript.rows), strict=True)
    ]
    firsts, earlier = await store.record(origin, new)
    if earlier:
        _require_same_request(earlier, batch, origin, rounds)
        return await agents.compute(lambda: [_as_decided(stored) for stored in earlier], caller, is_big)
    undecided = sum(int(np.isnan(each.verdicts.probability).sum()) for each in rounds)
    for decided, count in (("no", undecided), ("yes", batch.rows - undecided)):
        _VERDICTS.labels(decided).inc(count)
        _BY_QUESTION.labels(rounds[0].crowd.question, decided).inc(count)
    return [replace(each, first_decision=first) for each, first in zip(rounds, firsts, strict=True)]


def _exposures_of(batch: Batch, crowd: Crowd) -> Floats | None:
    name = crowd.labels.exposure
    return np.asarray(batch.table[name]) if name and name in batch.table else None


def _checksum(batch: Batch) -> int:
    checksum = 0 if batch.times is None else crc32(batch.times.tobytes())
    for cells in batch.table.values():
        if isinstance(cells, Categories):
            cells = np.array([crc32(name.encode()) for name in (*cells.names, "")])[cells.codes]
        checksum = crc32(cells.tobytes(), checksum)
    return checksum


def _require_same_request(
    earlier: Sequence[StoredRound], batch: Batch, origin: Origin, rounds: Sequence[Decided]
) -> None:
    """Raise unless a retry matches the first request.

    Another release may read other columns, so cells are compared only if the columns are the same.
    """
    first, crowd = earlier[0], rounds[0].crowd
    same_columns = first.crowd.columns_for(first.crowd.agents) == crowd.columns_for(crowd.agents)
    if (
        _ids_in(earlier) != _ids_in(rounds)
        or (same_columns and first.origin.checksum != origin.checksum)
        or first.origin.threshold != (batch.threshold or first.crowd.threshold)
        or (len(first.reasons), first.crowd.labels) != (batch.reasons, crowd.labels)
    ):
        raise InputError(
            "That request id was given before, with other rows, another threshold or other labels, "
            "or for another number of reasons. Give a new one."
        )


def _ids_in(rounds: Sequence[StoredRound | Decided]) -> list[str]:
    return [each for part in rounds for each in part.ids]


def _as_decided(stored: StoredRound) -> Decided:
    verdicts = replace(
        tally(stored.crowd, stored.transcript, threshold=stored.origin.threshold).verdicts,
        probability=stored.probability,
        reasons=stored.reasons,
        details=stored.details,
    )
    return Decided(
        stored.crowd, stored.ids, stored.transcript, verdicts, stored.log_id, int(stored.decisions[0])
    )
