"""A round's calls over gRPC, and their messages."""

from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached

from wocbots.calls.rounds import Answer, NamedCells, Rows
from wocbots.crowd.pooling.trust import Record
from wocbots.crowd.pushes import Pushes, Wording
from wocbots.data.arrays import Floats
from wocbots.logs import current_round
from wocbots.rpc.messages.fields import (
    Fields,
    pack,
    pack_column,
    pack_times,
    unpack,
    unpack_flags,
    unpack_table,
    unpack_times,
)
from wocbots.rpc.nodes.stub import StubCalls, reading_answer
from wocbots.v1 import agent_pb2 as pb
from wocbots.v1 import crowd_pb2


class GrpcRounds(StubCalls):
    """Makes the `RoundCalls`."""

    async def truth(self, rows: Rows) -> Answer:
        response = await self._stub.Truth(pb.TruthRequest(**pack_rows(rows)))
        return unpack_opinion(response, rows, response.hears_first_opinions_only)

    async def update_prediction(
        self,
        round_id: str,
        agent: str,
        stage: int,
        heard: Floats,
        wants_pushes: bool,
        next_heard: Floats | None = None,
    ) -> Answer:
        def thought(response: pb.UpdatePredictionResponse, stage: int, later: Answer | None = None) -> Answer:
            pushes = _unpack_pushes(response.pushes, agent, stage, rows) if wants_pushes else None
            return Answer(_unpack_scores(response.opinion, "Its second thought", rows), pushes, next=later)

        rows = heard.shape[-1]
        response = await self._stub.UpdatePrediction(
            pb.UpdatePredictionRequest(
                round=round_id,
                agent=agent,
                stage=stage,
                heard=pack(heard),
                next_heard=b"" if next_heard is None else pack(next_heard),
                wants_pushes=wants_pushes,
            )
        )
        with reading_answer():
            return thought(response, stage, None if next_heard is None else thought(response.next, stage + 1))

    async def close_round(self, round_id: str, agent: str) -> None:
        await self._stub.CloseRound(pb.CloseRoundRequest(round=round_id, agent=agent))

    async def should_interact(self, agent: str, records: Mapping[str, Record]) -> Sequence[str]:
        request = pb.ShouldInteractRequest(agent=agent, records=_pack_records(records), round=current_round())
        return (await self._stub.ShouldInteract(request)).declined

    async def update_trust(self, agent: str, record: Record) -> None:
        standing = pb.Standing(records=_pack_records({agent: record}))
        await self._stub.UpdateTrust(pb.UpdateTrustRequest(agent=agent, standing=standing))


def pack_rows(rows: Rows) -> Fields:
    """Return the fields that TruthRequest and OpenRoundRequest share."""
    return {
        "round": rows.round,
        "agent": rows.agent,
        "version": rows.version,
        "rows": rows.count,
        "outputs": rows.outputs,
        "wants_pushes": rows.wants_pushes,
        "ids": rows.ids,
        "times": pack_times(rows.times),
        "purpose": rows.purpose,
        "table": {"columns": [_pack_column(each) for each in rows.columns]} if rows.columns else None,
    }


def unpack_rows(request: pb.TruthRequest | pb.OpenRoundRequest) -> Rows:
    return Rows(
        request.round,
        request.agent,
        request.version,
        request.rows,
        request.wants_pushes,
        request.ids[:],
        unpack_times(request.times, request.rows),
        request.purpose,
        [NamedCells(*each) for each in unpack_table(request.table, request.rows).items()],
        request.outputs or 1,
    )


def pack_opinion(answer: Answer) -> Fields:
    """Return the fields that TruthResponse and OpenRoundResponse share."""
    return {
        "opinion": pack(answer.log_odds),
        "pushes": _pack_pushes(answer.pushes),
        "unheld": b"" if answer.unheld is None else pack(answer.unheld, "?"),
        "unseen_rows": {name: pack(flags, "?") for name, flags in answer.unseen.items()},
        "data_note": answer.data_note,
    }


def unpack_opinion(
    response: pb.TruthResponse | pb.OpenRoundResponse, rows: Rows, hears_first_opinions_only: bool = False
) -> Answer:
    unheld, unseen = response.unheld, response.unseen_rows
    with reading_answer():
        return Answer(
            _unpack_scores(response.opinion, "Its opinion", rows.count),
            _unpack_pushes(response.pushes, rows.agent, 0, rows.count) if rows.wants_pushes else None,
            unpack_flags(unheld, "Its unheld rows", rows.count) if unheld else None,
            {name: unpack_flags(each, "Its unseen cells", rows.count) for name, each in unseen.items()},
            response.data_note,
            hears_first_opinions_only,
        )


def pack_thought(answer: Answer) -> Fields:
    """Return the fields of an UpdatePredictionResponse."""
    later = answer.next and pack_thought(answer.next)
    return {"opinion": pack(answer.log_odds), "pushes": _pack_pushes(answer.pushes), "next": later}


def _unpack_scores(data: bytes, what: str, rows: int) -> Floats:
    """Return (rows,) scores or, if there are several for each row, (outputs, rows). The round checks how many."""
    outputs, rest = divmod(len(data), 4 * rows)
    return unpack(data, what, outputs, rows) if outputs > 1 and not rest else unpack(data, what, rows)


def _pack_pushes(pushes: Pushes | None) -> list[pb.Push]:
    pairs = zip(pushes.wordings, pushes.values, strict=True) if pushes else ()
    return [pb.Push(**vars(wording), values=pack(values)) for wording, values in pairs]


def _unpack_pushes(pushes: Sequence[pb.Push], agent: str, stage: int, rows: int) -> Pushes | None:
    if not pushes:
        return None
    wordings = tuple(Wording(each.positive, each.negative) for each in pushes)
    shape = _unpack_scores(pushes[0].values, "Its pushes", rows).shape
    return Pushes(
        agent, stage, wordings, np.array([unpack(each.values, "Its pushes", *shape) for each in pushes])
    )


def _pack_records(records: Mapping[str, Record]) -> dict[str, crowd_pb2.Record]:
    return {name: crowd_pb2.Record(**vars(each)) for name, each in records.items()}


@cached(WeakKeyDictionary(), key=lambda column: column)
def _pack_column(column: NamedCells) -> Fields:
    return pack_column(column.name, column.cells)
