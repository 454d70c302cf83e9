"""A crowd file, asked in this process. Predicting never writes to it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from wocbots import ledger
from wocbots.answers import Batch, Description, Receipt, Status, describe
from wocbots.arrays import Floats, Ints
from wocbots.crowd.explanation import Explanation, explain
from wocbots.crowd.in_process import Gathering
from wocbots.crowd.tally import Verdicts, tally
from wocbots.crowd.transcript import Transcript
from wocbots.errors import InputError
from wocbots.outcomes import take_outcomes
from wocbots.source import Source
from wocbots.store import crowd_file
from wocbots.store.crowd_file import CrowdFile
from wocbots.tables.headers import match_column
from wocbots.tables.labelled import LabelledRows
from wocbots.tables.parsing import parse


class LocalCrowd(Source):
    def __init__(self, path: Path) -> None:
        self._path = path
        with crowd_file.reading(path) as file:
            self._load(file)

    def describe(self, without: Sequence[str] = ()) -> Description:
        return describe(self._gathering.crowd, self._gathering.absent(without))

    def status(self) -> Status:
        with crowd_file.reading(self._path) as file:
            return ledger.status(file, lambda agent: ("stored", []))

    def remove(self, name: str) -> list[str]:
        with crowd_file.writing(self._path, create=False) as file:
            names = ledger.remove(file, name)
            self._load(file)
        return names

    def _load(self, file: CrowdFile) -> None:
        with file.transaction():
            crowd = file.crowd()
            self._gathering = Gathering(crowd, file.models(crowd))

    def _hold_round(self, batch: Batch) -> Transcript:
        if not self._gathering.models:
            raise InputError(
                f"The agents of {self._path} are with their parties. Ask its aggregator, as grpc://HOST:PORT."
            )
        return self._gathering.hold_round(batch.table, batch.rows, self._gathering.absent(batch.without))

    def _batch_rows(self, description: Description) -> int:
        return self._gathering.crowd.rows_a_round

    def _decide(self, batches: Sequence[Batch]) -> Iterator[Verdicts]:
        return (tally(self._gathering.crowd, self._hold_round(batch)).verdicts for batch in batches)

    def _explain(self, batch: Batch) -> Explanation:
        return explain(self._gathering.crowd, self._hold_round(batch), 0, "".join(batch.ids))

    def _replay(self, row_id: str) -> Explanation:
        with crowd_file.reading(self._path) as file:
            return ledger.replay(file, row_id)

    def _record(self, rows: LabelledRows, labels: Mapping[str, bool], recurring: bool | None) -> Receipt:
        with crowd_file.writing(self._path, create=False) as file:
            self._load(file)
            with file.transaction():
                self._decide_unanswered(file, rows, labels, bool(recurring))
                receipt = take_outcomes(file, labels, recurring)
            self._load(file)
        return receipt

    def _decide_unanswered(
        self, file: CrowdFile, rows: LabelledRows, labels: Mapping[str, bool], recurring: bool
    ) -> None:
        """Predictions from a file aren't stored, so rows that bring their columns are decided now.

        A stored verdict is preferred, since an aggregator gave it before the outcome was known.
        """
        crowd, columns, ids = self._gathering.crowd, self.describe().columns, rows.ids
        if not any(match_column(rows.frame, column.name) for column in columns):
            return
        current = (
            stored for stored in file.history.latest_for(ids) if stored.crowd.training == crowd.training
        )
        answered = {each for stored in current for each in stored.ids}
        for earlier in file.outcomes.latest_for(
            answered
        ):  # a verdict that has its outcome serves only for a repeat
            answered -= {
                each
                for each, label in zip(earlier.ids, earlier.labels, strict=True)
                if recurring or label != labels[each]
            }
        if chosen := [row for row, each in enumerate(ids) if each not in answered]:
            batch = Batch(len(chosen), [ids[row] for row in chosen], parse(rows.frame.iloc[chosen], columns))
            for part in batch.split(crowd.rows_a_round):
                transcript = self._hold_round(part)
                file.history.add(crowd, part.ids, transcript, tally(crowd, transcript).verdicts.probability)

    def _correlate(self) -> tuple[list[str], Floats]:
        with crowd_file.reading(self._path) as file, file.transaction():
            return ledger.correlate(file)

    def _count_trained(self, prints: Ints) -> int:
        with crowd_file.reading(self._path) as file:
            return ledger.count_trained(file, prints)
