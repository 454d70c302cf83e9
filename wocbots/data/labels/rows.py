"""The rows of a table that training can use: those with a label."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from wocbots.data.arrays import Bools
from wocbots.data.columns.column import Labels
from wocbots.data.headers import source_of
from wocbots.data.ids.canonical import read_ids, require_no_blank
from wocbots.data.ids.near_misses import rounding_note
from wocbots.data.labels.sampling import UNSTATED, Sampling, read_sampling, require_distinct_rows
from wocbots.errors import InputError, counted


@dataclass(frozen=True)
class LabelledRows:
    frame: pd.DataFrame
    labels: Labels
    values: NDArray[Any]  # of the labels: booleans, places among the classes, or numbers
    id_column: str = ""
    blank: int = 0  # rows that were left out for having no label
    sampling: Sampling = UNSTATED

    def sampled_by(self, group: str | None, time: str | None, weight: str | None) -> "LabelledRows":
        """Return these rows with the groups, times and weights that the named columns hold."""
        sampling = read_sampling(self.frame, group, time, weight)
        if self.labels.target in sampling.columns:
            raise InputError(
                f'"{self.labels.target}" is the label, so it can\'t be the group, time or weight too.'
            )
        exposure, exposures = self.sampling.exposure_column, self.sampling.exposures
        return replace(self, sampling=replace(sampling, exposure_column=exposure, exposures=exposures))

    def require_distinct(self) -> None:
        """Refuse a blank id, and a repeated one that neither its times nor its group allow."""
        ids = self.ids
        require_no_blank(ids, self.source, self.frame)
        require_distinct_rows(ids, self.sampling, self.source)

    def take(self, rows: Bools) -> "LabelledRows":
        return replace(
            self, frame=self.frame[rows], values=self.values[rows], sampling=self.sampling.take(rows)
        )

    @property
    def source(self) -> str:
        return source_of(self.frame)

    @property
    def ids(self) -> list[str]:
        return read_ids(self.frame, self.id_column) if self.id_column else []

    @property
    def notes(self) -> list[str]:
        rows = counted(self.blank, "row")
        blank = f'Left out {rows} with a blank "{self.labels.target}".' if self.blank else ""
        return [note for note in (blank, rounding_note(self.ids, self.source)) if note]
