"""One column's values once they have been parsed. Numpy only, since agents that only serve use it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wocbots.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Categories:
    """Text cells: `codes` index `names`, and -1 is a blank."""

    names: tuple[str, ...]
    codes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Categories":
        return Categories(self.names, self.codes[rows])


# Numbers, and dates as days since 1970, are float64 with NaN for a blank.
Cells = Floats | Categories
Table = Mapping[str, Cells]


def blanks(cells: Cells) -> Bools:
    return cells.codes < 0 if isinstance(cells, Categories) else np.isnan(cells)


def take(table: Table, rows: Ints | Bools | slice) -> Table:
    return {name: cells[rows] for name, cells in table.items()}


def with_blank_row(table: Table) -> Table:
    """The table with a blank row at its end, so that taking row -1 for an unknown id gives blanks."""
    return {
        name: Categories(cells.names, np.append(cells.codes, -1))
        if isinstance(cells, Categories)
        else np.append(cells, np.nan)
        for name, cells in table.items()
    }
