"""A crowd file, asked in this process. Predicting never writes to it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from wocbots.client.base import CrowdSource
from wocbots.crowd.answers import Batch, Description, Receipt, Status, describe
from wocbots.crowd.explanation import Explanation, explain
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.tally import Verdicts, tally
from wocbots.crowd.transcript import Transcript
from wocbots.errors import InputError
from wocbots.store import crowd_file, operations
from wocbots.store.crowd_file import CrowdFile
from wocbots.store.outcome_intake import take_outcomes
from wocbots.tables.arrays import Floats, Ints
from wocbots.tables.headers import match_column
from wocbots.tables.labelled import LabelledRows
from wocbots.tables.parsing import parse


class LocalCrowd(CrowdSource):
    def __init__(self, path: Path) -> None:
        self._path = path
        with crowd_file.reading(path) as file:
            self._load(file)

    def describe(self, without: Sequence[str] = ()) -> Description:
        crowd = self._runner.crowd
        return describe(crowd, [*without, *(agent.name for agent in crowd.agents if agent.party)])

    def status(self) -> Status:
        with crowd_file.reading(self._path) as file:
            return operations.status(file, lambda agent: ("stored", []))

    def remove(self, name: str) -> list[str]:
        with crowd_file.writing(self._path, create=False) as file:
            names = operations.remove(file, name)
            self._load(file)
        return names

    def _load(self, file: CrowdFile) -> None:
        with file.transaction():
            crowd = file.crowd()
            self._runner = LocalRunner(crowd, file.models(crowd))

    def _hold_round(self, batch: Batch) -> Transcript:
        if not self._runner.models:
            raise InputError(
                f"The agents of {self._path} are with their parties. Ask its aggregator, as grpc://HOST:PORT."
            )
        return self._runner.hold_round(batch)

    def _decide(self, batch: Batch, description: Description) -> Iterator[Verdicts]:
        crowd = self._runner.crowd
        return (tally(crowd, self._hold_round(part)).verdicts for part in batch.split(crowd.rows_a_round))

    def _explain(self, batch: Batch) -> Explanation:
        return explain(self._runner.crowd, self._hold_round(batch), 0, "".join(batch.ids))

    def _replay(self, row_id: str) -> Explanation:
        with crowd_file.reading(self._path) as file:
            return operations.replay(file, row_id)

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
        crowd, columns, ids = self._runner.crowd, self.describe().columns, rows.ids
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
            return operations.correlate(file)

    def _count_trained(self, prints: Ints) -> int:
        with crowd_file.reading(self._path) as file:
            return operations.count_trained(file, prints)
