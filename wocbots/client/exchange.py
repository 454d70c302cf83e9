"""The requests that decide one batch. The blocking client and the asyncio one each just carry them."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from wocbots.crowd.answers import Batch, Description
from wocbots.crowd.tally import Verdicts, joined
from wocbots.data.arrays import Ints, inverse
from wocbots.data.ids.fingerprints import hashed_order
from wocbots.data.ids.near_misses import matching_step
from wocbots.rpc.messages.fields import pack_batch, to_message, unpack_verdicts
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import crowd_pb2

BATCH_ROWS = 20_000
BATCH_CELLS = 2_000_000
PARTS_AT_ONCE = 3

Call = Any  # one of gRPC's that is under way, blocking or not


class Exchange:
    """The requests for one batch. Send each of `requests`, and `take` its response before asking for the next.

    The next parts are given a head start through `start`, so that the parties, the aggregator and its store each
    have one to work on. If a call fails in any way, wait for the `head_starts` and then send its request again,
    since the aggregator may have room for only one of them.
    """

    def __init__(
        self,
        batch: Batch,
        description: Description,
        progress: Callable[[str], None],
        start: Callable[[pb.PredictBatchRequest], Call],
    ) -> None:
        self._batch = batch
        self._description = description
        self._progress = progress
        self._response = pb.PredictBatchResponse()
        self._rows, may_overlap = _rows_of_each_request(batch, description)
        self._answers: list[Verdicts] = []
        self._start = start if may_overlap else lambda request: None
        self._call: Call | None = None  # that was started for the present part
        self._next: deque[tuple[pb.PredictBatchRequest, Call | None]] = deque()

    @property
    def head_starts(self) -> list[Call]:
        """Return the calls that were started for the next parts."""
        return [call for _, call in self._next if call]

    @property
    def verdicts(self) -> Verdicts:
        """Return the verdicts in the batch's order, once every request is answered."""
        if len(self._answers) == 1:
            return self._answers[0]
        return _taken(joined(self._answers), inverse(np.concatenate(self._rows)))

    def take(self, response: pb.PredictBatchResponse) -> None:
        self._response = response

    def close(self) -> None:
        """Call off any call that is still under way."""
        for call in filter(None, (self._call, *self.head_starts)):
            call.cancel()

    def requests(self) -> Iterator[tuple[pb.PredictBatchRequest, Call | None]]:
        """Yield each request to send, with its call if that has been started.

        A request with many new ids is repeated while matching them makes progress.
        """
        later, was_deferred, parts = self._batch.rows, False, self._parts()
        for _ in self._rows:
            for each in islice(parts, PARTS_AT_ONCE - len(self._next)):
                self._next.append((each, self._start(each)))
            request, self._call = self._next.popleft()
            if self._answers:
                request.agents_digest = ""
            later, before = later - request.batch.rows, request.batch.rows + 1
            yield request, self._call
            while left := self._response.ids_to_match:
                self._progress(matching_step(left + later, self._batch.rows))
                request.may_defer, before, was_deferred = left < before, left, True
                self._call = self._start(request)
                yield request, self._call
            self._answers.append(unpack_verdicts(self._response.verdicts, request.batch.rows))
        if was_deferred:
            self._progress(matching_step(0, self._batch.rows))

    def _parts(self) -> Iterator[pb.PredictBatchRequest]:
        """Yield a request for each part of the batch.

        Its digest has it refused if the description is out of date, so that no verdict rests on rows that were misread.
        Once the first is answered, the rest go on without that, unless a probability would then be of another label.
        """
        description = self._description
        for number, rows in enumerate(self._rows):
            part = self._batch if len(self._rows) == 1 else self._batch.take(rows)
            needs_labels = number or not description.agents_digest
            yield pb.PredictBatchRequest(
                batch=pack_batch(replace(part, request_id=f"{part.request_id}/{number}")),
                agents_digest=description.agents_digest,
                labels=to_message(description.labels, crowd_pb2.Labels) if needs_labels else None,
                may_defer=True,
            )


def _rows_of_each_request(batch: Batch, description: Description) -> tuple[list[Ints], bool]:
    """Cut a batch into requests. Parties see which ids come together, so a hash of the id decides that.

    A retry cuts the rows the same way, and the rows of one id keep their order. Also return whether the requests may
    overtake each other, which is so if they are not in the rows' order anyway, and no id is in two of them.
    """
    size = min(BATCH_ROWS, description.most_rows, BATCH_CELLS // max(len(description.columns), 1))
    is_hashed, starts = description.needs_ids and batch.rows > size, range(0, batch.rows, size)
    order = hashed_order(batch.ids) if is_hashed else np.arange(batch.rows)
    may_overlap = is_hashed and all(batch.ids[order[cut - 1]] != batch.ids[order[cut]] for cut in starts[1:])
    return [order[start : start + size] for start in starts], may_overlap


def _taken(verdicts: Verdicts, rows: Ints) -> Verdicts:
    by_row = "probability", "level", "absent", "decisions", "releases", "thresholds"
    taken = {name: getattr(verdicts, name)[rows] for name in by_row}
    taken |= {name: tuple(each[rows] for each in getattr(verdicts, name)) for name in ("reasons", "details")}
    return replace(verdicts, **taken)
