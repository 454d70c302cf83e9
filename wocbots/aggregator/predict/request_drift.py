"""Whether the columns that clients send are unlike the training rows, however few rows each request has."""

import logging
from collections.abc import Callable, Collection, Iterator
from time import monotonic
from typing import NamedTuple

from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.explain.notes import DriftedColumn
from wocbots.data.checks.drift import FEWEST_ROWS, drift_notes
from wocbots.data.checks.recent_rows import RecentRows

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # a command has no log, and prints the note itself

MOST_STREAMS = 256  # past which the one that has been silent longest is dropped
SILENT_SECONDS = 7 * 86_400  # after which a caller's last requests no longer count as recent


class _Stream(NamedTuple):
    question: str
    agents_digest: str
    caller: str
    is_recorded: bool


class RequestDrift:
    """Keeps each caller's recent rows apart, so that a note tells a caller of no rows but its own.

    The rows are in memory only. Of several aggregators, each judges the requests that it answers.
    """

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._streams: dict[_Stream, tuple[float, RecentRows]] = {}  # the latest to be heard comes last

    def notes(self, crowd: Crowd, batch: Batch, caller: str) -> dict[str, str]:
        """Return a sentence for each column that has drifted. A batch with enough rows is judged alone."""
        if batch.rows >= FEWEST_ROWS or not batch.table:
            return drift_notes(crowd.schema.profiles, batch.table, batch.rows)
        stream = _Stream(crowd.question, crowd.agents_digest, caller, batch.is_recorded)
        recent = self._rows_of(stream, crowd)
        before = recent.drifted
        recent.add(batch.table, batch.ids, batch.rows)
        if batch.is_recorded and recent.drifted.keys() - before.keys():
            facts = {"question": crowd.question, "by": caller, "columns": recent.drifted}
            log.warning("requests drifted", extra=facts)
        return {
            name: f"{DriftedColumn(crowd.question, '', name, how).note} These verdicts may be wrong."
            for name, how in recent.drifted.items()
            if name in batch.table
        }

    def drifted(self, live: Collection[Crowd]) -> Iterator[DriftedColumn]:
        """Yield what has drifted in the requests that these releases decide. Any thread may call it."""
        digests, now = {crowd.agents_digest for crowd in live}, self._clock()
        for stream, (heard, recent) in self._streams.copy().items():
            if stream.is_recorded and stream.agents_digest in digests and now - heard < SILENT_SECONDS:
                yield from (
                    DriftedColumn(stream.question, stream.caller, *each) for each in recent.drifted.items()
                )

    def _rows_of(self, stream: _Stream, crowd: Crowd) -> RecentRows:
        now = self._clock()
        heard, recent = self._streams.pop(stream, (now, None))
        if recent is None or now - heard >= SILENT_SECONDS:
            recent = RecentRows(crowd.schema.profiles)
        if len(self._streams) >= MOST_STREAMS:
            del self._streams[next(iter(self._streams))]
        self._streams[stream] = now, recent
        return recent
