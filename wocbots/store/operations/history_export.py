"""Choosing stored verdicts from a crowd file, which may be in use, and writing them out as plain tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wocbots.errors import InputError, NotFoundError
from wocbots.store.at_rest import reading
from wocbots.store.crowd.decisions import Decisions, StoredRound
from wocbots.store.crowd.questions import find_question
from wocbots.store.location import Location
from wocbots.store.operations.history_tables import HISTORY_FILE, HistoryTables

ROWS_AT_A_TIME = 500


@dataclass(frozen=True)
class Exported:
    written: int
    stored: int


def export_history(
    crowd: Location,
    out: Path,
    ids: Sequence[str],
    last: int,
    progress: Callable[[str], None] = lambda doing: None,
    question: str = "",
) -> Exported:
    """Export a question's `last` verdicts or, given `ids`, the `last` of the latest verdicts on them."""
    with HISTORY_FILE.creating(out) as connection, reading(crowd) as whole, connection:
        file = whole.about(find_question(question, whole.questions.names()))
        if not (stored := file.decisions.count()):
            raise InputError(
                f"{crowd} holds no verdicts{' on that question' if question else ''}. "
                "An aggregator stores those that it gives; `predict` on a file stores none."
            )
        count = left = min(last, len(set(ids)) or stored)
        rounds = _latest_for(file.decisions, ids) if ids else file.decisions.newest(count)
        tables = HistoryTables(connection)
        for part in _parts(rounds, count):
            done, left = count - left, left - len(part.ids)
            tables.add(part, left + 1, file.outcomes.labels_of(part.decisions.tolist()))
            if done // ROWS_AT_A_TIME < (count - left) // ROWS_AT_A_TIME:
                progress(f"Replayed {count - left:,} of {count:,} verdicts")
        return Exported(count, stored)


def _latest_for(decisions: Decisions, ids: Sequence[str]) -> list[StoredRound]:
    rounds = list(decisions.latest_for(ids))
    found = {each for stored in rounds for each in stored.ids}
    if missing := [each for each in ids if each not in found]:
        raise NotFoundError(f'No verdict on the id "{missing[0]}" is stored. Check it, or leave it out.')
    return rounds


def _parts(rounds: Iterable[StoredRound], rows: int) -> Iterator[StoredRound]:
    """Yield the newest `rows` rows in parts of a bounded size. Both the rounds and the parts come newest first."""
    for stored in rounds:
        end = len(stored.ids)
        while size := min(end, rows, ROWS_AT_A_TIME):
            yield stored.take(slice(end - size, end))
            end, rows = end - size, rows - size
