"""A column as its distinct values, so that each is parsed once however many rows hold it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from wocbots.arrays import Bools, Ints
from wocbots.errors import InputError
from wocbots.tables.headers import source_of
from wocbots.tables.spelling import BLANKS, spell

Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass(frozen=True)
class Distinct:
    """`codes` index the trimmed `texts`, and -1 is a blank. `cells` is the column they came from."""

    cells: "pd.Series[Any]"
    texts: "pd.Index[str]"
    codes: Ints

    @property
    def filled(self) -> int:
        return int(np.count_nonzero(self.codes >= 0))

    def holding(self, pattern: str) -> Bools:
        """Which texts hold a match for this regular expression."""
        return np.asarray(self.texts.str.contains(pattern), bool)

    def spread(self, values: NDArray[Scalar], blank: object) -> NDArray[Scalar]:
        """From a value for each text to a value for each row."""
        return np.append(values, np.array([blank], values.dtype))[self.codes]

    def refuse(self, wrong: Bools, reason: Callable[[str], str]) -> None:
        """Raise for the first row that holds a wrong text, if any does."""
        if wrong.any():
            position = int(self.spread(wrong, False).argmax())
            text = self.texts[int(self.codes[position])]
            raise InputError(f'{_place(self.cells, position)} holds "{text[:60]}", {reason(text)}')


def distinct(cells: "pd.Series[Any]", decimal: str = ".", blanks: tuple[str, ...] = BLANKS) -> Distinct:
    """Typed fractions are spelled with `decimal`, to be read like the text around them."""
    codes, values = pd.factorize(_of_one_type(cells, decimal))
    if not isinstance(values.dtype, pd.StringDtype):
        values = pd.Index([spell(value, decimal) for value in values.array], dtype="str")
    texts = values.str.strip()
    kept = ~texts.str.lower().isin(blanks)
    renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
    return Distinct(cells, texts[kept], renumbered[codes])


def holds_numbers(cells: "pd.Series[Any]") -> bool:
    """Whether the cells are numbers already, with no text to parse."""
    return infer_dtype(cells) in ("integer", "floating", "mixed-integer-float", "decimal")


def _of_one_type(cells: "pd.Series[Any]", decimal: str) -> "pd.Series[Any]":
    if cells.dtype != object:
        return cells
    # Python holds True equal to 1, so left as they are, whichever came first would name both.
    spelled = [
        None if blank else spell(cell, decimal) for cell, blank in zip(cells, cells.isna(), strict=True)
    ]
    return pd.Series(spelled, dtype="str")


def _place(cells: "pd.Series[Any]", position: int) -> str:
    index = cells.index[position]
    row = (index if isinstance(index, int | np.integer) else position) + 1
    return f'In {source_of(cells)}, row {row} of column "{cells.name}"'
