"""Asking a crowd with data frames. A subclass says how: in-process from a file, or through an aggregator."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from wocbots.client.frames import Options, Question, batch_of
from wocbots.crowd.answers import Batch, Description, Receipt, Status, agreed_outcomes
from wocbots.crowd.explanation import Explanation
from wocbots.crowd.tally import Verdicts, joined
from wocbots.errors import InputError
from wocbots.tables.arrays import Floats, Ints
from wocbots.tables.fingerprints import fingerprints
from wocbots.tables.headers import match_column, source_of
from wocbots.tables.ids import read_ids
from wocbots.tables.labelled import LabelledRows, rows_labelled_as
from wocbots.tables.parsing import parse
from wocbots.tables.typed import text_headers

BY_CHANCE = 0.2  # with no ids to go by, up to this share of new rows may just look like training rows


class CrowdSource(ABC):
    """`without` names agents, parties or columns to leave out. `id_column` overrides the one from training."""

    def predict(
        self,
        frame: pd.DataFrame,
        *,
        without: Sequence[str] = (),
        id_column: str | None = None,
        threshold: float = 0.5,
    ) -> pd.DataFrame:
        """A verdict for each row: its id (or `row`), `prediction`, `probability`, `confidence` and `absent`.

        `attrs["unseen"]` counts, by column, the cells whose category training never met.
        """
        (verdicts,) = self.predict_batches([frame], without=without, id_column=id_column, threshold=threshold)
        return verdicts

    def predict_batches(
        self,
        frames: Iterable[pd.DataFrame],
        *,
        without: Sequence[str] = (),
        id_column: str | None = None,
        threshold: float = 0.5,
    ) -> Iterator[pd.DataFrame]:
        """As `predict`, for a table that comes in parts. Only one part is held at a time."""
        options = Options.checked(without, id_column, threshold)
        description, done = self.describe(options.without), 0
        for frame in frames:
            yield (verdicts := self._predict(frame, description, options, done))
            description, done = replace(description, agents_digest=""), done + len(verdicts)

    def explain(
        self, row: pd.DataFrame | str | int, *, without: Sequence[str] = (), id_column: str | None = None
    ) -> Explanation:
        """Why a one-row frame gets its verdict now or, given an id, why its latest stored verdict was given."""
        if isinstance(row, str | int | np.integer):
            return self._replay(str(row))
        without = Options.checked(without, id_column).without
        batch, _ = batch_of(text_headers(row), self.describe(without), without, id_column)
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
    ) -> Receipt:
        """Tell the crowd what happened to the ids in `frame`. Rows with a blank outcome are passed over.

        `recurring` says whether ids that were decided again, with other cells, are new cases or corrections.
        """
        if not (id_column := id_column or self.describe().id_column):
            raise InputError(
                "Outcomes find their verdicts by id, and this crowd was trained without one. Give --id."
            )
        rows = self.labelled(frame, target, id_column)
        return self._record(rows, agreed_outcomes(rows.ids, rows.positive.tolist()), recurring)

    def labelled(self, frame: pd.DataFrame, target: str | None, id_column: str | None) -> LabelledRows:
        """The rows that have one of the crowd's labels. `target` is their column, if it has another name here."""
        labels, frame = self.describe().labels, text_headers(frame)
        if not (target or match_column(frame, labels.target)):
            raise InputError(
                f'{source_of(frame)} has no column "{labels.target}". Name its labels with --target.'
            )
        rows = rows_labelled_as(frame, replace(labels, target=target or labels.target), id_column)
        if not len(rows.positive):
            raise InputError(f'Every "{rows.labels.target}" in {rows.source} is blank.')
        return rows

    def roster(self) -> pd.DataFrame:
        """A row for each agent: its party, columns, state, trust and record."""
        members = self.status().members
        rows = [vars(member) | (vars(member.record) if member.record else {}) for member in members]
        return pd.DataFrame(rows).drop(columns=["record", "suspended"], errors="ignore")

    def correlations(self) -> pd.DataFrame:
        """How alike each two agents' first opinions were in training, from -1 to 1. NaN where it can't be told."""
        agents, correlations = self._correlate()
        return pd.DataFrame(correlations, index=agents, columns=agents)

    def training_rows_in(self, frame: pd.DataFrame, id_column: str | None = None) -> int:
        """How many of these rows the crowd was trained on, as far as can be told."""
        description = self.describe()
        id_column = description.id_column and (id_column or description.id_column)
        if not all(
            match_column(frame, name)
            for name in [id_column, *(each.name for each in description.fingerprinted)]
            if name
        ):
            return 0
        ids = read_ids(frame, id_column) if id_column else []
        count = self._count_trained(fingerprints(parse(frame, description.fingerprinted), ids, len(frame)))
        return count if ids or count > BY_CHANCE * len(frame) else 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:  # noqa: B027
        """Let go of any connection."""

    def _predict(
        self, frame: pd.DataFrame, description: Description, options: Options, rows_before: int = 0
    ) -> pd.DataFrame:
        question = Question(frame, description, options)
        return question.answer(joined(list(self._decide(question.batch, description))), rows_before)

    @abstractmethod
    def describe(self, without: Sequence[str] = ()) -> Description: ...

    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    def remove(self, name: str) -> list[str]:
        """Take an agent or a party out of the crowd. Nobody else is retrained."""

    @abstractmethod
    def _decide(self, batch: Batch, description: Description) -> Iterator[Verdicts]: ...

    @abstractmethod
    def _explain(self, batch: Batch) -> Explanation: ...

    @abstractmethod
    def _replay(self, row_id: str) -> Explanation: ...

    @abstractmethod
    def _record(self, rows: LabelledRows, labels: Mapping[str, bool], recurring: bool | None) -> Receipt: ...

    @abstractmethod
    def _correlate(self) -> tuple[list[str], Floats]: ...

    @abstractmethod
    def _count_trained(self, prints: Ints) -> int: ...
