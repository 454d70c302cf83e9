"""A crowd file, asked in this process. Predicting never writes to it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from wocbots.client.base import CrowdSource
from wocbots.crowd.answers import (
    Batch,
    Decision,
    DecisionSearch,
    Description,
    Forgotten,
    OutcomeReport,
    Receipt,
    Release,
    Removal,
    Status,
    describe,
)
from wocbots.crowd.explain.explanation import Explanation, explain
from wocbots.crowd.explain.reasons import reasons_for
from wocbots.crowd.link import run_now
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.tally import Verdicts, noting_drift, tally
from wocbots.crowd.transcript import Transcript
from wocbots.data.arrays import Floats, Ints
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import match_column
from wocbots.data.ids.canonical import read_id
from wocbots.data.labels.rows import LabelledRows
from wocbots.errors import InputError, StateError
from wocbots.store.backups import back_up
from wocbots.store.crowd import file as crowd_file
from wocbots.store.crowd.decisions import Origin
from wocbots.store.crowd.file import CrowdFile, local_user
from wocbots.store.operations import changes, queries
from wocbots.store.operations.forgetting import SoleAccess, forget
from wocbots.store.operations.outcome_intake import plan_intake
from wocbots.store.schema import CROWD_FILE


class LocalCrowd(CrowdSource):
    def __init__(self, path: Path) -> None:
        CROWD_FILE.version_of(path)  # so that a wrong path is refused at once
        self._path = path
        self._runners: dict[int, LocalRunner] = {}  # by release; 0 for the live one

    def describe(self, without: Sequence[str] = (), release: int = 0) -> Description:
        crowd = self._runner(release).crowd
        return describe(crowd, [*without, *(agent.name for agent in crowd.agents if agent.party)])

    def status(self, release: int = 0) -> Status:
        with crowd_file.reading(self._path) as file:
            return queries.status(file, lambda agent: ("stored", []), release)

    def releases(self) -> list[Release]:
        with crowd_file.reading(self._path) as file:
            return file.releases.listed()

    def remove(self, name: str) -> Removal:
        with self._changing() as file:
            earlier, rest = file.crowd(), changes.after_removing(file, name).write(file, local_user())
        return Removal(
            tuple(each.name for each in earlier.agents if each not in rest.agents), rest.version, True
        )

    def backup(self, out: str | PathLike[str]) -> None:
        back_up(self._path, Path(out))

    def _forget(self, ids: Sequence[str]) -> Forgotten:
        with crowd_file.writing(self._path, create=False) as file:
            return run_now(forget(SoleAccess(file), ids))

    def _promote(self, release: int) -> int:
        with self._changing() as file:
            live = file.releases.live()
            for agent in file.runnable(release).agents:
                if agent.party and not (live and agent in live.agents):
                    raise StateError(
                        f"Only its aggregator can tell whether {agent.party} holds the model of release {release}. "
                        "Ask that, as grpc://HOST:PORT."
                    )
            if not (live and live.version == release):
                file.releases.promote(release, local_user())
        return live.version if live else 0

    def _runner(self, release: int = 0) -> LocalRunner:
        if release not in self._runners:
            with crowd_file.reading(self._path) as file:
                crowd = file.runnable(release)
                self._runners[release] = LocalRunner(crowd, file.models(crowd))
        return self._runners[release]

    @contextmanager
    def _changing(self) -> Iterator[CrowdFile]:
        with crowd_file.writing(self._path, create=False) as file, file.transaction():
            yield file
        self._runners.pop(0, None)

    def _hold_round(self, runner: LocalRunner, batch: Batch) -> Transcript:
        if not runner.models:
            raise InputError(
                f"The agents of {self._path} are with their parties. Ask its aggregator, as grpc://HOST:PORT."
            )
        return runner.hold_round(batch)

    def _decide(self, batch: Batch, description: Description) -> Iterator[Verdicts]:
        runner = self._runner(batch.release)
        crowd = runner.crowd
        for part in batch.split(crowd.rows_a_round):
            verdicts = tally(crowd, transcript := self._hold_round(runner, part)).verdicts
            yield replace(
                noting_drift(verdicts, crowd, part.table, part.rows),
                thresholds=np.full(part.rows, crowd.threshold),
                reasons=reasons_for(crowd, transcript, batch.threshold or crowd.threshold, batch.reasons),
            )

    def _explain(self, batch: Batch) -> Explanation:
        runner = self._runner(batch.release)
        transcript = self._hold_round(runner, batch)
        return explain(runner.crowd, transcript, 0, "".join(batch.ids), batch.threshold, batch.reasons)

    def _replay(self, subject: str | int) -> Explanation:
        with crowd_file.reading(self._path) as file:
            return (
                queries.replay_latest(file, read_id(subject))
                if isinstance(subject, str)
                else queries.replay(file, subject)
            )

    def _find_decisions(self, search: DecisionSearch) -> list[Decision]:
        with crowd_file.reading(self._path) as file:
            return queries.find_decisions(file, search)

    def _count_decisions(self, search: DecisionSearch) -> int:
        with crowd_file.reading(self._path) as file:
            return queries.count_decisions(file, search)

    def _record(self, rows: LabelledRows, report: OutcomeReport) -> Receipt:
        with self._changing() as file:
            self._decide_unanswered(file, rows, report)
            receipt = plan_intake(file, report).write(file, local_user())
            if reweighting := changes.after_outcomes(file):
                return receipt + reweighting.write(file)
            return replace(receipt, suspended=file.crowd().trust.suspended)

    def _decide_unanswered(self, file: CrowdFile, rows: LabelledRows, report: OutcomeReport) -> None:
        """Predictions from a file aren't stored, so rows that bring their columns are decided now.

        A stored verdict is preferred, since an aggregator gave it before the outcome was known.
        """
        crowd, labels = file.crowd(), report.by_id
        ids, columns = rows.ids, crowd.columns_for(crowd.agents)
        if not any(match_column(rows.frame, column.name) for column in columns):
            return
        current = (
            stored for stored in file.decisions.latest_for(labels) if stored.crowd.training == crowd.training
        )
        answered = {each for stored in current for each in stored.ids}
        # A verdict that has its outcome serves only for a repeat.
        for earlier in file.outcomes.latest_for(answered):
            pairs = zip(earlier.ids, earlier.labels, strict=True)
            answered -= {each for each, label in pairs if report.recurring or label != labels[each]}
        if chosen := [row for row, each in enumerate(ids) if each in labels and each not in answered]:
            batch = Batch(len(chosen), [ids[row] for row in chosen], parse(rows.frame.iloc[chosen], columns))
            runner = LocalRunner(crowd, file.models(crowd))
            for part in batch.split(crowd.rows_a_round):
                transcript = self._hold_round(runner, part)
                given = tally(crowd, transcript).verdicts.probability
                file.decisions.add(
                    crowd.version, part.ids, transcript, given, Origin(local_user(), crowd.threshold)
                )
            file.decisions.index.catch_up()

    def _correlate(self, release: int) -> tuple[list[str], Floats]:
        with crowd_file.reading(self._path) as file:
            return queries.correlate(file, release)

    def _count_trained(self, prints: Ints, release: int) -> int:
        with crowd_file.reading(self._path) as file:
            return queries.count_trained(file, prints, release)
