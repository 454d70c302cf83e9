"""Finding a column by name, however its header was typed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wocbots.data.spelling import fold
from wocbots.errors import InputError, did_you_mean


def source_of(table: "pd.DataFrame | pd.Series[Any]") -> str:
    """Return the name by which messages call this table."""
    return str(table.attrs.get("source", "the table"))


def row_number(table: "pd.DataFrame | pd.Series[Any]", position: int) -> int:
    """Return a row's number in its file, from 1, even if rows before it were left out."""
    index = table.index[position]
    return int(index if isinstance(index, int | np.integer) else position) + 1


def wrong_cell(cells: "pd.Series[Any]", position: int, complaint: str) -> InputError:
    """Return the error for one cell of a column. The complaint follows the word "holds"."""
    row = row_number(cells, position)
    return InputError(f'In {source_of(cells)}, row {row} of column "{cells.name}" holds {complaint}')


def match_column(frame: pd.DataFrame, name: str) -> str | None:
    """Return the frame's spelling of `name`, or None. Without an exact match, case, spacing and width are ignored."""
    if name in frame.columns and frame.columns.is_unique:
        return name
    alike = _by_folded_name(frame.columns).get(fold(str(name)), [])
    matches = [header for header in alike if header == name] or alike
    if (count := len(matches)) > 1:
        raise InputError(f'{source_of(frame)} has {count} columns called "{name}". Rename all but one.')
    return matches[0] if matches else None


def find_column(frame: pd.DataFrame, name: str) -> str:
    if (found := match_column(frame, name)) is None:
        hint = did_you_mean(name, map(str, frame.columns))
        raise InputError(f'{source_of(frame)} has no column "{name}". {hint}')
    return found


def require_columns(frame: pd.DataFrame, names: Sequence[str], expected: str) -> pd.DataFrame:
    """Return just these columns, under these names. If any is missing, the error names the `expected` file."""
    if missing := ", ".join(f'"{name}"' for name in names if match_column(frame, name) is None):
        raise InputError(f"{source_of(frame)} lacks the columns {missing}. It should be {expected}.")
    return frame[[find_column(frame, name) for name in names]].set_axis(list(names), axis="columns")


_latest: "tuple[pd.Index[Any] | None, dict[str, list[str]]]" = None, {}


def _by_folded_name(headers: "pd.Index[Any]") -> dict[str, list[str]]:
    """Group the headers by their folded form. The latest are remembered, since a wide table is searched often."""
    global _latest
    known, groups = _latest
    if known is not headers:
        groups = {}
        for header in headers:
            groups.setdefault(fold(str(header)), []).append(header)
        _latest = headers, groups
    return groups
