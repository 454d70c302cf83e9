"""How training rows were sampled: each row's group, time and exposure, and how many cases it stands for."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.columns.column import Column
from wocbots.data.columns.days import spell_date
from wocbots.data.columns.inference import infer_column
from wocbots.data.columns.parsing import infer_numbers, parse_floats
from wocbots.data.headers import find_column, row_number, source_of, wrong_cell
from wocbots.data.ids.canonical import read_ids, require_no_blank, require_unique
from wocbots.data.ids.digests import digests
from wocbots.data.limits import check_ids
from wocbots.errors import InputError

_EIGHT_DIGIT_DATES = 1900_01_01, 2200_01_01
_REPEATED_ID_ADVICE = (
    "If an id is seen at several times, name their column with --time, or the id column with --group."
)


@dataclass(frozen=True)
class Sampling:
    """The groups, times, weights and exposures of some rows. Each array has a value for every row, or is None."""

    group_column: str = ""
    groups: Ints | None = None  # numbered from 0
    time_column: Column | None = None
    times: Floats | None = None  # days since 1970, or any numbers that put the rows in order
    weight_column: str = ""
    weights: Floats | None = None
    exposure_column: str = ""
    exposures: Floats | None = None  # the time at risk, in which a count or an amount came about
    persons: Ints | None = None  # a digest of each group's name, by which the privacy ledger knows it again

    @property
    def columns(self) -> tuple[str, ...]:
        """The headers of the group, time, weight and exposure columns, which no agent may read."""
        time = self.time_column.name if self.time_column else ""
        return tuple(filter(None, (self.group_column, time, self.weight_column, self.exposure_column)))

    def take(self, rows: Ints | Bools) -> "Sampling":
        return replace(
            self,
            groups=None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1],
            times=None if self.times is None else self.times[rows],
            weights=None if self.weights is None else self.weights[rows],
            exposures=None if self.exposures is None else self.exposures[rows],
            persons=None if self.persons is None else self.persons[rows],
        )


UNSTATED = Sampling()


def read_sampling(
    frame: pd.DataFrame, group: str | None = None, time: str | None = None, weight: str | None = None
) -> Sampling:
    group, weight = (find_column(frame, name) if name is not None else "" for name in (group, weight))
    column = None if time is None else time_column_of(frame, time)
    groups = _read_groups(frame, group) if group else []
    return Sampling(
        group,
        numbered(groups) if group else None,
        column,
        read_times(frame, column) if column else None,
        weight,
        _read_positive(frame, weight, "A weight") if weight else None,
        persons=digests(groups) if group else None,
    )


def time_column_of(frame: pd.DataFrame, name: str) -> Column:
    """Return how to read a column of times: as dates, or else as numbers. 20240131 and any text count as dates."""
    column = infer_column(frame, name)
    dates = Column(column.name, "date", day_first=column.day_first)
    if column.kind not in ("number", "time"):
        return dates
    numbers = read_times(frame, column)
    if _EIGHT_DIGIT_DATES[0] <= numbers.min() and numbers.max() < _EIGHT_DIGIT_DATES[1]:
        with suppress(InputError):
            read_times(frame, dates)
            return dates
    return column


def read_times(frame: pd.DataFrame, column: Column) -> Floats:
    times = parse_floats(frame, column)
    _require_filled(frame, column.name, np.isnan(times), "time")
    return times


def require_distinct_rows(
    ids: Sequence[str], sampling: Sampling, source: str, advice: str = _REPEATED_ID_ADVICE
) -> None:
    """Refuse a repeated id, unless its times differ or it has one group. It could be both learned and scored."""
    check_ids(ids, source)
    require_no_blank(ids, source)
    if len(set(ids)) == len(ids):
        return
    if sampling.time_column and sampling.times is not None:
        _require_once_a_time(ids, sampling.times, sampling.time_column, source)
    elif sampling.groups is None or len(set(zip(ids, sampling.groups.tolist(), strict=True))) > len(set(ids)):
        require_unique(ids, source, advice)


def _require_once_a_time(ids: Sequence[str], times: Floats, column: Column, source: str) -> None:
    if (again := pd.MultiIndex.from_arrays([list(ids), times]).duplicated()).any():
        row = int(again.argmax())
        raise InputError(
            f'{source} has the id "{ids[row]}" more than once for {time_text(times[row], column)} in '
            f'"{column.name}". Keep one row for each id and time.'
        )


def time_text(time: float, column: Column) -> str:
    return spell_date(time) if column.kind == "date" else f"{time:.15g}"


def numbered(names: Sequence[str]) -> Ints:
    """Number the distinct names from 0, in order of first appearance."""
    return pd.factorize(np.array(names, object))[0]


def _read_groups(frame: pd.DataFrame, header: str) -> Sequence[str]:
    groups = read_ids(frame, header)
    _require_filled(frame, header, np.array(groups, object) == "", "group")
    return groups


def read_exposures(frame: pd.DataFrame, header: str) -> Floats:
    return _read_positive(frame, header, "An exposure")


def _read_positive(frame: pd.DataFrame, header: str, subject: str) -> Floats:
    numbers = infer_numbers(frame, header)
    _require_filled(frame, header, np.isnan(numbers), subject.split()[-1])
    if (wrong := numbers <= 0).any():
        complaint = f"{numbers[wrong][0]:g}. {subject} is above 0. Correct the cell, or take the row out."
        raise wrong_cell(frame[find_column(frame, header)], int(wrong.argmax()), complaint)
    return numbers


def _require_filled(frame: pd.DataFrame, header: str, blank: Bools, what: str) -> None:
    if count := int(blank.sum()):
        rows = "every row" if blank.all() else f"row {row_number(frame, int(blank.argmax()))}"
        if 1 < count < len(blank):
            rows += f" and {count - 1:,} more"
        raise InputError(f'In {source_of(frame)}, "{header}" is blank in {rows}. Give every row its {what}.')
