"""Asking a crowd with data frames. A subclass says how: in-process from a file, or through an aggregator."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from os import PathLike
from typing import Self, Unpack

import numpy as np
import pandas as pd

from wocbots.client.frames import FrameRequest, Keywords, Options
from wocbots.client.records import (
    Time,
    decisions_frame,
    outcomes_in,
    read_as_of_dates,
    read_decision_numbers,
    search_for,
)
from wocbots.crowd.answers import (
    Batch,
    Decision,
    DecisionSearch,
    Description,
    ErasureReceipt,
    Forgotten,
    OutcomeReport,
    Receipt,
    Release,
    Removal,
    Status,
    agreed_outcomes,
)
from wocbots.crowd.explain.effects import EffectsReport
from wocbots.crowd.explain.explanation import Explanation
from wocbots.crowd.explain.notes import VerdictNotes
from wocbots.crowd.limits import PAGE, checked_number
from wocbots.crowd.tally import Verdicts, joined
from wocbots.data.arrays import Floats, Ints
from wocbots.data.columns.categories import cells_only_in
from wocbots.data.columns.column import Column
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import find_column, match_column, source_of
from wocbots.data.ids.canonical import read_ids, read_named_ids
from wocbots.data.ids.fingerprints import fingerprints
from wocbots.data.labels.rows import LabelledRows
from wocbots.data.labels.typed import text_headers
from wocbots.errors import InputError
from wocbots.monitoring.report import MonitorReport
from wocbots.targets.reading import rows_labelled_as

BY_CHANCE = 0.2  # with no ids to go by, up to this share of new rows may just look like training rows


class CrowdSource(ABC):
    """A crowd that can be asked with data frames. `Keywords` lists the options of `predict` and `explain`."""

    def predict(self, frame: pd.DataFrame, **keywords: Unpack[Keywords]) -> pd.DataFrame:
        """Return each row's verdict: its id (or `row`), `prediction`, `probability`, `confidence` and `absent`.

        With several classes, `probability_CLASS` gives each one's. A number has `lower` and `upper`, the ends of its
        90% interval, in place of the probability and the confidence.
        An aggregator adds `decision`, which is missing for a what-if, and `release`.
        With `reasons`, the columns `reason_1` and so on follow.
        `attrs["unseen"]` counts, by column, the cells whose category training never met.
        `attrs["notes"]` lists what `wocbots predict` would print, and each is also a `VerdictWarning`.
        """
        options = Options(**keywords)
        return self._predict(frame, self.describe(*options.subject), options)

    def predict_batches(
        self, frames: Iterable[pd.DataFrame], **keywords: Unpack[Keywords]
    ) -> Iterator[pd.DataFrame]:
        """Yield the verdicts on a table that comes in parts, as `predict` would. Only one part is held at a time.

        No warning is issued: each part's `attrs["notes"]` covers all the rows so far.
        Parties see which ids share a part, so don't cut a sorted table into parts.
        """
        options = Options(**keywords)
        description, done, notes = self.describe(*options.subject), 0, VerdictNotes()
        for frame in frames:
            yield (verdicts := self._predict(frame, description, options, done, notes))
            description, done = replace(description, agents_digest=""), done + len(verdicts)

    def explain(
        self,
        row: pd.DataFrame | str | int | None = None,
        *,
        decision: int | None = None,
        **keywords: Unpack[Keywords],
    ) -> Explanation:
        """Explain the verdict that a one-row frame would get now, or replay a stored decision.

        Give an id to replay its latest decision, or `decision` to replay a decision by number.
        """
        if (row is None) == (decision is None):
            raise InputError("Give a one-row frame, an id or a decision's number, and only one of them.")
        if row is None or isinstance(row, str | int | np.integer):
            if any(keywords.values()):
                raise InputError("A stored decision is replayed as it was made. For a what-if, give its row.")
            return self._replay(str(row) if decision is None else checked_number(decision, "decision"))
        options = Options(**keywords)
        batch = FrameRequest(row, self.describe(*options.subject), options).batch
        if batch.rows != 1:
            raise InputError(f"An explanation is of one row, but the table has {batch.rows:,}.")
        return self._explain(batch)

    def report_outcomes(
        self,
        frame: pd.DataFrame,
        *,
        id_column: str | None = None,
        target: str | None = None,
        recurring: bool | None = None,
        decision_column: str | None = None,
    ) -> Receipt:
        """Tell the crowd what happened to the ids in `frame`. Rows with a blank outcome are skipped.

        An outcome goes to the decision whose number is in `decision_column`, or else to the one that was asked as of
        the date in the crowd's time column, or else to the latest on its id.
        `recurring` says whether ids that were decided again, with other cells, are new cases or corrections.
        If the crowd was trained with an exposure, the frame needs that column too.
        """
        trained_id = self.describe().id_column
        if not (id_column or (decision_column and not match_column(text_headers(frame), trained_id))):
            id_column = trained_id
        if not (id_column or decision_column):
            raise InputError(
                "Outcomes find their verdicts by id, and this crowd was trained without one. Give --id, or --decision."
            )
        rows = self.labelled(frame, target, id_column)
        numbers = read_decision_numbers(rows.frame, decision_column) if decision_column else []
        dates = read_as_of_dates(rows.frame, self.as_of_column())
        return self._record(rows, agreed_outcomes(rows.ids, outcomes_in(rows), numbers, recurring, dates))

    def decisions(
        self,
        row: str | int | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        last: int | None = None,
    ) -> pd.DataFrame:
        """Return stored decisions, oldest first: on one id or all, from `since` up to `until`, or the `last` few.

        A time with no zone is in UTC. An `until` that is just a date includes that day.
        """
        newest_first = self.find_decisions(row, since=since, until=until, page=min(last or PAGE, PAGE))
        return decisions_frame(list(islice(newest_first, last))[::-1])

    def find_decisions(
        self,
        row: str | int | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        page: int = PAGE,
    ) -> Iterator[Decision]:
        """Yield stored decisions, newest first, with the filters of `decisions`. Only one page is held at a time."""
        search = replace(search_for(row, since, until), most=page)
        while found := self._find_decisions(search):
            yield from found
            search = replace(search, before=found[-1].decision)

    def count_decisions(
        self, row: str | int | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> int:
        """Count the stored decisions, with the filters of `decisions`."""
        return self._count_decisions(search_for(row, since, until))

    def monitor(self, *, since: Time | None = None, until: Time | None = None) -> MonitorReport:
        """Return how the stored decisions have turned out, with one of its `periods` for each month.

        `since` and `until` are the first month and the last, such as "2030-01". A date stands for its month.
        `pd.DataFrame(report.periods)` makes a frame of the months.
        """
        return self._monitor(str(since or ""), str(until or ""))

    def promote(self, release: int) -> int:
        """Make a release the live one, whether it is newer or older. Return the release that was live, or 0."""
        return self._promote(checked_number(release, "release"))

    def forget(self, *ids: str | int, data: pd.DataFrame | None = None) -> Forgotten:
        """Remove these ids for good, with their decisions and outcomes, and have the parties erase them too.

        The result's `receipt` lists the parties that have yet to confirm. `data` is your own table, with the ids' rows
        still in it: category names that only they have are then erased from the models that the crowd itself holds.
        It raises StateError if old bytes may remain.
        """
        if not all(isinstance(each, str | int | np.integer) for each in ids):
            raise InputError("Give each id as text or a whole number. For a list, write forget(*ids).")
        named = read_named_ids(ids)
        return self._forget(named, {} if data is None else self._cells_only_of(named, text_headers(data)))

    def erasures(self, row: str | int | None = None) -> list[ErasureReceipt]:
        """Return the receipts of `forget`, oldest first: all, or those that cover one id."""
        wanted, found = "" if row is None else read_named_ids([row])[0], list[ErasureReceipt]()
        while page := self._erasures(wanted, found[-1].number if found else 0):
            found += page
        return found

    def prune(self, keep: int = 0) -> int:
        """Delete the crowd's own models of old releases, but for the newest `keep` versions, and count those deleted.

        Releases that are live or wait to be promoted keep theirs. Every decision still replays.
        """
        if not 0 <= keep < 2**32:
            raise InputError(f"Keep a number of versions, zero or more, not {keep}.")
        return self._prune(keep)

    def labelled(
        self, frame: pd.DataFrame, target: str | None, id_column: str | None, release: int = 0
    ) -> LabelledRows:
        """Return the rows that have one of the crowd's labels. `target` names their column, if it is renamed here."""
        labels, frame = self.describe((), release).labels, text_headers(frame)
        if not (target or match_column(frame, labels.target)):
            raise InputError(
                f'{source_of(frame)} has no column "{labels.target}". Name its labels with --target.'
            )
        rows = rows_labelled_as(frame, replace(labels, target=target or labels.target), id_column)
        if not len(rows.values):
            raise InputError(f'Every "{rows.labels.target}" in {rows.source} is blank.')
        return rows

    def roster(self) -> pd.DataFrame:
        """Return a row for each agent, with its party, columns, state, trust and record."""
        members = self.status().members
        rows = [vars(member) | (vars(member.record) if member.record else {}) for member in members]
        return pd.DataFrame(rows).drop(columns=["record", "suspended"], errors="ignore")

    def correlations(self, release: int = 0) -> pd.DataFrame:
        """Return the correlation of each two agents' first opinions in training, or NaN where it is unknown."""
        agents, correlations = self._correlate(release)
        return pd.DataFrame(correlations, index=agents, columns=agents)

    def training_rows_in(self, frame: pd.DataFrame, id_column: str | None = None, release: int = 0) -> int:
        """Estimate how many of these rows the crowd was trained on."""
        description = self.describe((), release)
        id_column = description.id_column and (id_column or description.id_column)
        needed = [id_column, *(each.name for each in description.fingerprinted)]
        if not all(match_column(frame, name) for name in needed if name):
            return 0
        ids = read_ids(frame, id_column) if id_column else []
        table = parse(frame, description.fingerprinted)
        count = self._count_trained(fingerprints(table, ids, len(frame)), release)
        return count if ids or count > BY_CHANCE * len(frame) else 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:  # noqa: B027
        """Close the connection, if there is one."""

    def as_of_column(self) -> Column | None:
        """Return the column of dates that decisions may have been asked as of."""
        return self.describe().time_column

    def _cells_only_of(self, ids: Sequence[str], frame: pd.DataFrame) -> dict[str, list[str]]:
        if not (id_column := self.describe().id_column):
            raise InputError("This crowd was trained without --id, so it can't tell whose a row is.")
        if not (rows := pd.Index(read_ids(frame, id_column)).isin(ids)).any():
            raise InputError(
                f"{source_of(frame)} has none of these ids. Give the table as it was before their rows were deleted."
            )
        return cells_only_in(frame.drop(columns=[find_column(frame, id_column)]), rows)

    def _predict(
        self,
        frame: pd.DataFrame,
        description: Description,
        options: Options,
        rows_before: int = 0,
        so_far: VerdictNotes | None = None,
    ) -> pd.DataFrame:
        asked = FrameRequest(frame, description, options, rows_before)
        return asked.answer(joined(list(self._decide(asked.batch, description))), so_far)

    @abstractmethod
    def describe(self, without: Sequence[str] = (), release: int = 0) -> Description:
        """Return the columns that a prediction needs, and the labels that it gives. Release 0 is the live one."""

    @abstractmethod
    def status(self, release: int = 0) -> Status:
        """Return who is present and who is awaited, with the questions and the privacy budget that is spent."""

    @abstractmethod
    def effects(self, release: int = 0) -> EffectsReport:
        """Return the importance and the effect of each column that comes with a request, but of no party's."""

    @abstractmethod
    def releases(self) -> list[Release]:
        """Return the releases, oldest first."""

    @abstractmethod
    def remove(self, name: str) -> Removal:
        """Take a party out of every question, or another agent out of this one. Nobody else is retrained."""

    @abstractmethod
    def backup(self, out: str | PathLike[str]) -> None:
        """Write a whole, checked copy of the crowd file to a new file, which only its owner can read."""

    @abstractmethod
    def _forget(self, ids: Sequence[str], names: Mapping[str, Sequence[str]]) -> Forgotten: ...

    @abstractmethod
    def _erasures(self, row: str, after: int) -> list[ErasureReceipt]: ...

    @abstractmethod
    def _prune(self, keep: int) -> int: ...

    @abstractmethod
    def _decide(self, batch: Batch, description: Description) -> Iterator[Verdicts]: ...

    @abstractmethod
    def _explain(self, batch: Batch) -> Explanation: ...

    @abstractmethod
    def _replay(self, subject: str | int) -> Explanation:
        """Explain the latest decision on an id, or the decision with this number."""

    @abstractmethod
    def _find_decisions(self, search: DecisionSearch) -> list[Decision]: ...

    @abstractmethod
    def _count_decisions(self, search: DecisionSearch) -> int: ...

    @abstractmethod
    def _monitor(self, since: str, until: str) -> MonitorReport: ...

    @abstractmethod
    def _promote(self, release: int) -> int: ...

    @abstractmethod
    def _record(self, rows: LabelledRows, report: OutcomeReport) -> Receipt: ...

    @abstractmethod
    def _correlate(self, release: int) -> tuple[list[str], Floats]: ...

    @abstractmethod
    def _count_trained(self, prints: Ints, release: int) -> int: ...
