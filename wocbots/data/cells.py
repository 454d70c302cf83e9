"""One column's values once they have been parsed. Numpy only, since agents that only serve use it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Categories:
    """Text cells: `codes` index `names`, and -1 is a blank."""

    names: tuple[str, ...]
    codes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Categories":
        return Categories(self.names, self.codes[rows])

    def take(self, rows: Ints) -> "Categories":
        return Categories(self.names, self.codes.take(rows))

    def spelled(self) -> tuple[Sequence[str], Ints]:
        """Return texts, with "" for a blank, and each cell's place among them. Few cells never read many names."""
        if len(self.codes) > len(self.names):
            return (*self.names, ""), self.codes
        return [self.names[code] if code >= 0 else "" for code in self.codes.tolist()], np.arange(len(self))


# Numbers, and dates as days since 1970, are float64 with NaN for a blank.
Cells = Floats | Categories
Table = Mapping[str, Cells]


def blanks(cells: Cells) -> Bools:
    return cells.codes < 0 if isinstance(cells, Categories) else np.isnan(cells)


def take(table: Table, rows: Ints | Bools | slice) -> Table:
    return {name: cells[rows] for name, cells in table.items()}


def end_to_end(parts: Sequence[Categories]) -> Categories:
    names = dict.fromkeys(name for part in parts for name in part.names)
    codes = {name: code for code, name in enumerate(names)}
    recoded = [np.array([*(codes[name] for name in part.names), -1])[part.codes] for part in parts]
    return Categories(tuple(names), np.concatenate(recoded))


def stacked(tables: Sequence[Table]) -> Table:
    """Join the rows of several tables that have the same columns."""

    def column(parts: list[Any]) -> Cells:
        return end_to_end(parts) if isinstance(parts[0], Categories) else np.concatenate(parts)

    return {name: column([table[name] for table in tables]) for name in tables[0]}


def with_blank(cells: Cells) -> Cells:
    """Append a blank, so that taking row -1 for an unknown id gives one."""
    if isinstance(cells, Categories):
        return Categories(cells.names, np.append(cells.codes, -1))
    return np.append(cells, np.nan)


def with_blank_row(table: Table) -> Table:
    return {name: with_blank(cells) for name, cells in table.items()}
