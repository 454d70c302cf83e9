"""Requests that arrive together and share a round, which costs little more than one of them."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from time import monotonic

import numpy as np

from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.explain.reasons import reasons_for
from wocbots.crowd.tally import Verdicts, tally
from wocbots.crowd.transcript import Transcript
from wocbots.data.cells import stacked

MOST_ROWS = 1000  # a shared round has fewer
FILL_SECONDS, PAUSE_SECONDS = 0.1, 0.002  # the longest of a batch's waits, and a step of one


@dataclass(frozen=True)
class Decided:
    crowd: Crowd
    ids: list[str]
    transcript: Transcript
    verdicts: Verdicts
    log_id: str
    first_decision: int = 0  # once it is stored

    def take(self, rows: slice) -> "Decided":
        transcript, whole = self.transcript.take(rows), self.verdicts
        verdicts = Verdicts(
            whole.probability[rows],
            whole.level[rows],
            whole.absent[rows],
            transcript.unseen_counts,
            notes=whole.notes,
            details=tuple(each[rows] for each in whole.details),
        )
        return Decided(self.crowd, self.ids[rows], transcript, verdicts, self.log_id)

    def at_threshold(self, threshold: float) -> "Decided":
        """Return a copy with the confidence at a request's own threshold, since its round used the release's."""
        level = tally(self.crowd, self.transcript, threshold=threshold).verdicts.level
        return replace(self, verdicts=replace(self.verdicts, level=level))

    def with_notes(self, notes: Mapping[str, str]) -> "Decided":
        return replace(self, verdicts=replace(self.verdicts, notes={**self.verdicts.notes, **notes}))

    def with_reasons(self, batch: Batch, may_explain: bool) -> "Decided":
        """Return a copy with as many reasons as the batch asks for, at the batch's threshold."""
        threshold = batch.threshold or self.crowd.threshold
        reasons = reasons_for(self.crowd, self.transcript, threshold, batch.reasons, may_explain)
        return replace(self, verdicts=replace(self.verdicts, reasons=reasons))


Decide = Callable[["RequestBatch"], Awaitable[Decided]]


class RequestBatch:
    """Requests of one `kind` that share a round. More may join until `decide` calls `begin` to start the round."""

    def __init__(
        self,
        crowd: Crowd,
        decide: Decide,
        kind: object = None,
        after: "RequestBatch | None" = None,
        is_flooding: Callable[[], bool] = lambda: False,
    ) -> None:
        self.crowd = crowd
        self.deadline = 0.0  # the latest deadline of its requests
        self.is_due = False  # so that it waits only for a place
        self._kind, self._is_flooding = kind, is_flooding
        self._batches: list[Batch] = []
        self._waiting = 0  # clients who have not left
        self._rows = 0
        self._open = True
        self._over = over = asyncio.Event()
        self._deciding = asyncio.create_task(self._decide_after(decide, after._over if after else None))
        self._deciding.add_done_callback(lambda _: over.set())

    @property
    def shared(self) -> bool:
        return len(self._batches) > 1

    @property
    def is_big(self) -> bool:
        return self._rows >= MOST_ROWS

    def admits(self, crowd: Crowd, kind: object, rows: int) -> bool:
        return self._open and crowd is self.crowd and kind == self._kind and self._rows + rows < MOST_ROWS

    async def join(self, batch: Batch, deadline: float) -> Decided:
        """Add these rows, and return their verdicts. The round is cancelled only when all of its clients have left."""
        rows = slice(self._rows, self._rows + batch.rows)
        self._batches.append(batch)
        self._waiting, self._rows = self._waiting + 1, rows.stop
        self.deadline = max(self.deadline, deadline)
        try:
            decided = await asyncio.shield(self._deciding)
        finally:
            self._waiting -= 1
            if not self._waiting:
                self._open = False
                self._deciding.cancel()
        return decided.take(rows) if self.shared else decided

    def begin(self) -> Batch:
        """Stop admitting requests, and return all their rows as one batch."""
        self._open = False
        first = self._batches[0]
        if not self.shared:
            return first
        ids = [each for batch in self._batches for each in batch.ids]
        times = [each.times for each in self._batches if each.times is not None]  # all have them, or none
        table = stacked([each.table for each in self._batches])
        return replace(
            first, rows=self._rows, ids=ids, table=table, times=np.concatenate(times) if times else None
        )

    async def _decide_after(self, decide: Decide, earlier_is_over: asyncio.Event | None) -> Decided:
        """Wait for the caller's previous batch, and then while its requests keep coming, even if they are refused.

        So a burst shares a few full rounds. And a flood is read and refused as fast as it comes, where it would
        otherwise queue unread inside the transport, ahead of other callers' requests.
        """
        if earlier_is_over and not earlier_is_over.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(earlier_is_over.wait(), FILL_SECONDS)
        joined, until = 1, monotonic() + FILL_SECONDS
        while (joined < (joined := len(self._batches)) or self._is_flooding()) and monotonic() < until:
            await asyncio.sleep(PAUSE_SECONDS)
        self.is_due = True
        return await decide(self)
