"""Asking a crowd with data frames. A subclass says how: in-process from a file, or through an aggregator."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from wocbots.answers import Batch, Description, Receipt, Status
from wocbots.arrays import Floats, Ints
from wocbots.crowd.explanation import Explanation
from wocbots.crowd.tally import LEVELS, Verdicts, joined
from wocbots.errors import InputError
from wocbots.tables.fingerprints import fingerprints
from wocbots.tables.headers import find_column, match_column, source_of
from wocbots.tables.ids import read_ids
from wocbots.tables.labels import parse_labels
from wocbots.tables.parsing import parse
from wocbots.tables.typed import label_values, text_headers


class Source(ABC):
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
        if not 0 < threshold < 1:
            raise InputError(f"The threshold is a probability between 0 and 1, not {threshold}.")
        description, done = self.describe(without), 0
        for frame in frames:
            batch, id_header = batch_of(frame, description, without, id_column)
            key = {id_header: batch.ids} if id_header else {"row": np.arange(done, done + batch.rows) + 1}
            verdicts = joined(list(self._decide(batch.split(self._batch_rows(description)))))
            table = pd.DataFrame(key | _columns(verdicts, description, threshold), index=frame.index)
            table.attrs["unseen"] = Counter(verdicts.unseen)
            done += batch.rows
            yield table

    def explain(
        self, row: pd.DataFrame | str, *, without: Sequence[str] = (), id_column: str | None = None
    ) -> Explanation:
        """Why a one-row frame gets its verdict now or, given an id, why its latest stored verdict was given."""
        if isinstance(row, str):
            return self._replay(row)
        if len(row) != 1:
            raise InputError(f"An explanation is of one row, but the table has {len(row):,}.")
        return self._explain(batch_of(row, self.describe(without), without, id_column)[0])

    def report_outcomes(
        self, frame: pd.DataFrame, *, id_column: str | None = None, target: str | None = None
    ) -> Receipt:
        """Tell the crowd what happened to the ids in `frame`. Rows with a blank outcome are passed over."""
        description, frame = self.describe(), text_headers(frame)
        if not (id_column := id_column or description.id_column):
            raise InputError(
                "Outcomes find their verdicts by id, and this crowd was trained without one. Give --id."
            )
        labels = parse_labels(frame, replace(description.labels, target=target or description.labels.target))
        known = frame[~np.isnan(labels)]
        return self._record(
            known, id_column, read_ids(known, id_column), (labels[~np.isnan(labels)] == 1).tolist()
        )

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
        if not all(match_column(frame, column.name) for column in description.fingerprinted):
            return 0
        ids = () if description.fingerprinted else read_ids(frame, id_column or description.id_column)
        return self._count_trained(fingerprints(parse(frame, description.fingerprinted), ids, len(frame)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:  # noqa: B027
        """Let go of any connection."""

    @abstractmethod
    def describe(self, without: Sequence[str] = ()) -> Description: ...

    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    def remove(self, name: str) -> list[str]:
        """Take an agent or a party out of the crowd. Nobody else is retrained."""

    @abstractmethod
    def _batch_rows(self, description: Description) -> int: ...

    @abstractmethod
    def _decide(self, batches: Sequence[Batch]) -> Iterator[Verdicts]: ...

    @abstractmethod
    def _explain(self, batch: Batch) -> Explanation: ...

    @abstractmethod
    def _replay(self, row_id: str) -> Explanation: ...

    @abstractmethod
    def _record(
        self, frame: pd.DataFrame, id_column: str, ids: list[str], positive: list[bool]
    ) -> Receipt: ...

    @abstractmethod
    def _correlate(self) -> tuple[list[str], Floats]: ...

    @abstractmethod
    def _count_trained(self, prints: Ints) -> int: ...


def batch_of(
    frame: pd.DataFrame, description: Description, without: Sequence[str], id_column: str | None
) -> tuple[Batch, str | None]:
    """The rows as a crowd takes them, and the header of their ids if they have any."""
    frame = text_headers(frame)
    if not len(frame):
        raise InputError(f"There are no rows in {source_of(frame)}.")
    if id_column or description.needs_ids:
        header: str | None = find_column(frame, id_column or description.id_column)
    else:
        header = match_column(frame, description.id_column) if description.id_column else None
    ids = read_ids(frame, header) if header else []
    return Batch(len(frame), ids, parse(frame, description.columns), without), header


def _columns(verdicts: Verdicts, description: Description, threshold: float) -> dict[str, object]:
    probability = verdicts.probability
    yes = probability >= threshold
    # A level says how sure the crowd is of its own side, so an answer that a threshold overturns has the lowest.
    level = np.where(yes == (probability >= 0.5), verdicts.level, LEVELS.index("low"))
    choices = pd.array(label_values(description.labels))
    return {
        "prediction": choices.take(np.where(np.isnan(probability), -1, yes), allow_fill=True),
        "probability": probability,
        "confidence": pd.array(LEVELS, "str").take(level),
        "absent": pd.array([*verdicts.absent.names, ""], "str").take(verdicts.absent.codes),
    }
