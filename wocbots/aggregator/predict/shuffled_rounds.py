"""Taking a batch through its rounds in a shuffled order, since the caller's own order may follow the labels."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wocbots.crowd.answers import Batch
from wocbots.crowd.pushes import Pushes
from wocbots.crowd.transcript import Transcript
from wocbots.data.arrays import Ints, inverse
from wocbots.data.ids.fingerprints import hashed_order

Array = np.ndarray[Any, Any]
Hold = Callable[[Batch, Mapping[str, str]], Awaitable[Transcript]]


async def hold_shuffled(batch: Batch, rows_a_round: int, hold: Hold, has_parties: bool = True) -> Transcript:
    """Return one transcript of all the rows, in the batch's order.

    `hold` takes some rows, and the agents who must stay absent. If an agent drops out after the first round,
    the rounds start again without it, so that all rows have the same roster. With no parties, the rows keep
    their order, which is quicker.
    """
    if batch.rows == 1:
        return await hold(batch, {})
    columns = [*batch.table.values(), *([] if batch.times is None else [batch.times])]
    order = hashed_order(batch.ids, columns) if has_parties else None
    parts = (batch if order is None else batch.take(order)).split(rows_a_round)
    held: list[Transcript] = []
    absent: Mapping[str, str] = {}
    lacking: dict[str, None] = {}
    while len(held) < len(parts):
        said = await hold(parts[len(held)], absent)
        absent, lacking = said.context.absent, lacking | dict.fromkeys(said.context.lacking)
        held = [] if held and said.context.roster != held[0].context.roster else [*held, said]
    notes = {party: note for each in held for party, note in each.context.data_notes.items()}
    early = tuple(name for name in held[0].context.early if all(name in each.context.early for each in held))
    context = replace(held[-1].context, lacking=tuple(lacking), data_notes=notes, early=early)
    return replace(_unshuffled(held, order), context=context)


def _unshuffled(rounds: Sequence[Transcript], order: Ints | None) -> Transcript:
    places = None if order is None else inverse(order)

    def whole(parts: Sequence[Array]) -> Array:
        joined = np.concatenate(parts, axis=-1)
        return joined if places is None else joined.take(places, axis=-1)

    def gathered(by_round: Sequence[Mapping[Any, Array]]) -> dict[Any, Array]:
        """Join each key's arrays across the rounds. A round that lacks a key has zeros for it."""
        samples = {key: array for each in by_round for key, array in each.items()}
        return {
            key: whole(
                [
                    found[key] if key in found else np.zeros((*array.shape[:-1], said.rows), array.dtype)
                    for found, said in zip(by_round, rounds, strict=True)
                ]
            )
            for key, array in samples.items()
        }

    pushes = [
        {(each.agent, each.stage, each.wordings): each.values for each in said.pushes} for said in rounds
    ]
    return Transcript(
        rounds[0].context,
        whole([each.opinions for each in rounds]),
        whole([each.unheld for each in rounds]),
        whole([each.beliefs for each in rounds]),
        gathered([each.unseen for each in rounds]),
        tuple(
            Pushes(agent, stage, words, values) for (agent, stage, words), values in gathered(pushes).items()
        ),
    )
