"""A stored crowd, asked in this process through an `Aggregator` that has no nodes. Predicting never writes to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from wocbots.access import Identity
from wocbots.aggregator.aggregator import Aggregator
from wocbots.aggregator.predict.requests import Request
from wocbots.client.base import CrowdSource
from wocbots.client.records import read_as_of_dates
from wocbots.crowd import answers
from wocbots.crowd.answers import Batch, DecisionSearch, Description, OutcomeReport
from wocbots.crowd.explain.effects import EffectsReport
from wocbots.crowd.explain.explanation import Explanation
from wocbots.crowd.link import run_now
from wocbots.crowd.tally import Verdicts
from wocbots.data.arrays import Floats, Ints
from wocbots.data.columns.column import Column
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import match_column
from wocbots.data.labels.rows import LabelledRows
from wocbots.data.labels.sampling import read_times
from wocbots.monitoring.report import MonitorReport
from wocbots.store.crowd.file import local_user
from wocbots.store.location import Location
from wocbots.store.store import Store


class LocalCrowd(CrowdSource):
    def __init__(self, location: Location, question: str | None = None) -> None:
        self._store = Store.at_rest(location).about(answers.read_question(question))
        self._aggregator = Aggregator(self._store)
        self._user = Identity(local_user(), "operator")

    def close(self) -> None:
        self._store.close()

    def describe(self, without: Sequence[str] = (), release: int = 0) -> Description:
        return run_now(self._aggregator.describe(without, release))

    def status(self, release: int = 0) -> answers.Status:
        return run_now(self._aggregator.status(release))

    def effects(self, release: int = 0) -> EffectsReport:
        return run_now(self._aggregator.effects(release))

    def releases(self) -> list[answers.Release]:
        return run_now(self._store.releases())

    def remove(self, name: str) -> answers.Removal:
        return run_now(self._aggregator.remove(name, self._user))

    def backup(self, out: str | PathLike[str]) -> None:
        self._store.upkeep.back_up(Path(out))

    def _forget(self, ids: Sequence[str], names: Mapping[str, Sequence[str]]) -> answers.Forgotten:
        return run_now(self._aggregator.forget(ids, self._user, names))

    def _erasures(self, row: str, after: int) -> list[answers.ErasureReceipt]:
        return run_now(self._aggregator.erasures(row, after))

    def _prune(self, keep: int) -> int:
        return run_now(self._aggregator.prune(keep, self._user))

    def _promote(self, release: int) -> int:
        return run_now(self._aggregator.promote(release, self._user))

    def _decide(self, batch: Batch, description: Description) -> Iterator[Verdicts]:
        """Ask a round's rows at a time, so that only one round's opinions are in memory."""
        for part in batch.split(run_now(self._store.release(batch.release)).rows_a_round):
            (decided,) = run_now(
                self._aggregator.predict(Request(replace(part, what_if=True), is_parsed=True))
            )
            yield replace(decided.verdicts, thresholds=np.full(part.rows, decided.crowd.threshold))

    def _explain(self, batch: Batch) -> Explanation:
        return run_now(self._aggregator.explain(Request(batch, is_parsed=True)))

    def _replay(self, subject: str | int) -> Explanation:
        return run_now(self._aggregator.replay(subject))

    def _find_decisions(self, search: DecisionSearch) -> list[answers.Decision]:
        return run_now(self._aggregator.decisions(search))

    def _count_decisions(self, search: DecisionSearch) -> int:
        return run_now(self._aggregator.count_decisions(search))

    def _monitor(self, since: str, until: str) -> MonitorReport:
        return run_now(self._aggregator.monitor(since, until))

    def _correlate(self, release: int) -> tuple[list[str], Floats]:
        return run_now(self._aggregator.correlations(release))

    def _count_trained(self, prints: Ints, release: int) -> int:
        return run_now(self._aggregator.count_trained(prints, release))

    def as_of_column(self) -> Column | None:
        """Return the crowd's own column of dates. A file asks no party as of them, but its decisions keep them."""
        return self._store.crowd.schema.date_column

    def _record(self, rows: LabelledRows, report: OutcomeReport) -> answers.Receipt:
        async def record() -> answers.Receipt:
            async with self._store.changing():
                await self._decide_unanswered(rows, report)
                return await self._aggregator.report_outcomes(report, self._user)

        return run_now(record())

    async def _decide_unanswered(self, rows: LabelledRows, report: OutcomeReport) -> None:
        """Decide the rows that bring their columns and have no stored verdict, since predicting here stores none."""
        columns, ids = self._store.crowd.columns_for(self._store.crowd.agents), rows.ids
        if not any(match_column(rows.frame, column.name) for column in columns):
            return
        wanted = {*report.by_id, *(each for each, _ in report.by_date)} - await self._store.answered_ids(
            report
        )
        remaining, _ = await self._store.erasures.not_forgotten(ids)  # an old file must bring nobody back
        if chosen := [row for row, each in enumerate(ids) if each in wanted and remaining[row]]:
            frame, dated = rows.frame.iloc[chosen], self.as_of_column()
            is_dated = dated and report.by_date and all(read_as_of_dates(frame, dated))
            times = read_times(frame, dated) if dated and is_dated else None
            table = dict(parse(frame, columns))
            if rows.sampling.exposures is not None:
                table[rows.labels.exposure] = rows.sampling.exposures[chosen]
            batch = Batch(len(chosen), [ids[row] for row in chosen], table, times=times)
            await self._aggregator.predict(Request(batch, is_parsed=True), self._user)
            while await self._store.upkeep.index_round() or await self._store.upkeep.pack_decisions():
                pass
