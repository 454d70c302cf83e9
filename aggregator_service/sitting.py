"""Requests that arrive together and share a round, which costs little more than one of them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from wocbots.answers import Batch
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.tally import Verdicts
from wocbots.crowd.transcript import Transcript
from wocbots.tables.cells import stacked

MOST_ROWS = 1000  # in a shared round
GATHERING_SECONDS = (
    0.1  # the most to wait for the sitting before, so that a rush makes few rounds and full ones
)


@dataclass(frozen=True)
class Decided:
    crowd: Crowd
    ids: list[str]
    transcript: Transcript
    verdicts: Verdicts

    def take(self, rows: slice) -> "Decided":
        return Decided(self.crowd, self.ids[rows], self.transcript.take(rows), self.verdicts.take(rows))


Decide = Callable[["Sitting"], Awaitable[Decided]]


class Sitting:
    """`decide` calls `begin` when it has the floor. Until then, more requests may attend."""

    def __init__(self, crowd: Crowd, decide: Decide, after: "Sitting | None" = None) -> None:
        self.crowd = crowd
        self.deadline = float("inf")  # the earliest of its requests'
        self._batches: list[Batch] = []
        self._open = True
        self._waiting = 0
        self._deciding = asyncio.create_task(self._convene(decide, after))

    @property
    def shared(self) -> bool:
        return len(self._batches) > 1

    def admits(self, crowd: Crowd, batch: Batch) -> bool:
        first = self._batches[0]
        alike = (bool(batch.ids), list(batch.without)) == (bool(first.ids), list(first.without))
        return self._open and crowd is self.crowd and alike and self._rows + batch.rows <= MOST_ROWS

    async def attend(self, batch: Batch, deadline: float) -> Decided:
        """The verdicts on these rows. The round is called off only when all of its clients have left."""
        rows = slice(self._rows, self._rows + batch.rows)
        self._batches.append(batch)
        self.deadline = min(self.deadline, deadline)
        self._waiting += 1
        try:
            decided = await asyncio.shield(self._deciding)
        finally:
            self._waiting -= 1
            if not self._waiting:
                self._open = False
                self._deciding.cancel()
        return decided.take(rows) if self.shared else decided

    def begin(self) -> Batch:
        """Close the door, and give everyone's rows as one batch."""
        self._open = False
        if not self.shared:
            return self._batches[0]
        ids = [each for batch in self._batches for each in batch.ids]
        return Batch(
            self._rows, ids, stacked([batch.table for batch in self._batches]), self._batches[0].without
        )

    async def _convene(self, decide: Decide, after: "Sitting | None") -> Decided:
        if after and not after._deciding.done():
            await asyncio.wait([after._deciding], timeout=GATHERING_SECONDS)
        return await decide(self)

    @property
    def _rows(self) -> int:
        return sum(batch.rows for batch in self._batches)
