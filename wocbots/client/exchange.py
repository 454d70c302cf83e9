"""The requests that decide one batch. The blocking client and the asyncio one each just carry them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from wocbots.crowd.answers import Batch, Description
from wocbots.crowd.tally import Verdicts, joined
from wocbots.data.arrays import Ints
from wocbots.data.ids.fingerprints import hashed_order
from wocbots.data.ids.near_misses import matching_step
from wocbots.rpc.messages.fields import pack_batch, to_message, unpack_verdicts
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import crowd_pb2

BATCH_ROWS = 20_000
BATCH_CELLS = 2_000_000


class Exchange:
    """The requests for one batch. Send each of `requests`, and `take` its response before asking for the next."""

    def __init__(self, batch: Batch, description: Description, progress: Callable[[str], None]) -> None:
        self._batch = batch
        self._description = description
        self._progress = progress
        self._response = pb.PredictBatchResponse()
        self._rows = _rows_of_each_request(batch, description)
        self._answers: list[Verdicts] = []

    @property
    def verdicts(self) -> Verdicts:
        """Return the verdicts in the batch's order, once every request is answered."""
        if len(self._answers) == 1:
            return self._answers[0]
        return _taken(joined(self._answers), np.concatenate(self._rows).argsort())

    def take(self, response: pb.PredictBatchResponse) -> None:
        self._response = response

    def requests(self) -> Iterator[pb.PredictBatchRequest]:
        """Yield the requests to send. A request with many new ids is repeated while matching them makes progress."""
        later, was_deferred = self._batch.rows, False
        for request in self._parts():
            later, before = later - request.batch.rows, request.batch.rows + 1
            yield request
            while left := self._response.ids_to_match:
                self._progress(matching_step(left + later, self._batch.rows))
                request.may_defer, before, was_deferred = left < before, left, True
                yield request
            self._answers.append(unpack_verdicts(self._response.verdicts, request.batch.rows))
        if was_deferred:
            self._progress(matching_step(0, self._batch.rows))

    def _parts(self) -> Iterator[pb.PredictBatchRequest]:
        """Yield a request for each part of the batch.

        The first is refused if the description is out of date, so that no verdict rests on rows that were misread.
        The rest go on through a change of agents, unless a probability would then be of another label.
        """
        description = self._description
        for number, rows in enumerate(self._rows):
            part = self._batch if len(self._rows) == 1 else self._batch.take(rows)
            digest = "" if number else description.agents_digest
            yield pb.PredictBatchRequest(
                batch=pack_batch(replace(part, request_id=f"{part.request_id}/{number}")),
                agents_digest=digest,
                labels=None if digest else to_message(description.labels, crowd_pb2.Labels),
                may_defer=True,
            )


def _rows_of_each_request(batch: Batch, description: Description) -> list[Ints]:
    """Cut a batch into requests. Parties see which ids come together, so a hash of the id decides that.

    A retry cuts the rows the same way, and the rows of one id keep their order.
    """
    size = min(BATCH_ROWS, description.most_rows, BATCH_CELLS // max(len(description.columns), 1))
    order = hashed_order(batch.ids) if description.needs_ids and batch.rows > size else np.arange(batch.rows)
    return [np.sort(order[start : start + size]) for start in range(0, batch.rows, size)]


def _taken(verdicts: Verdicts, rows: Ints) -> Verdicts:
    by_row = "probability", "level", "absent", "decisions", "releases", "thresholds"
    taken = {name: getattr(verdicts, name)[rows] for name in by_row}
    taken |= {name: tuple(each[rows] for each in getattr(verdicts, name)) for name in ("reasons", "details")}
    return replace(verdicts, **taken)
