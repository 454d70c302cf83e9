"""A column as its distinct values, so that each is parsed once however many rows hold it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from wocbots.data.arrays import Bools, Ints
from wocbots.data.headers import wrong_cell
from wocbots.data.spelling import BLANKS, narrow, spell

Scalar = TypeVar("Scalar", bound=np.generic)

_TEXT = pd.StringDtype("pyarrow", np.nan)


@dataclass(frozen=True)
class Distinct:
    """The distinct values of the column `cells`. `codes` index the trimmed `texts`, and -1 is a blank."""

    cells: "pd.Series[Any]"
    texts: "pd.Index[str]"
    codes: Ints

    @property
    def filled(self) -> int:
        return int(np.count_nonzero(self.codes >= 0))

    @property
    def rows(self) -> Ints:
        """How many rows hold each text."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.texts))

    def holding(self, pattern: str) -> Bools:
        """Return which texts hold a match for this regular expression, which is in the syntax of RE2."""
        return np.asarray(pc.match_substring_regex(self._arrow, pattern), bool)

    @cached_property
    def are_plain(self) -> bool:
        """Whether all texts are numbers such as 12 or -0.5. Most columns are, and so are spared the slower tests."""
        return bool(self.holding(r"^-?[0-9]+(?:\.[0-9]+)?$").all())

    @cached_property
    def _arrow(self) -> Any:
        return pa.array(self.texts.array, pa.large_string())

    def spread(self, values: NDArray[Scalar], blank: object) -> NDArray[Scalar]:
        """Turn a value for each text into a value for each row."""
        return np.append(values, np.array([blank], values.dtype)).take(self.codes)

    def first(self, among: Bools) -> tuple[int, str]:
        """Return the position of the first row that holds one of these texts, and that text."""
        position = int(self.spread(among, False).argmax())
        return position, self.texts[int(self.codes[position])]

    def refuse(self, wrong: Bools, reason: Callable[[str], str]) -> None:
        """Raise for the first row that holds a wrong text, if any does."""
        if wrong.any():
            position, text = self.first(wrong)
            raise wrong_cell(self.cells, position, f'"{text[:60]}", {reason(text)}')


def distinct(
    cells: "pd.Series[Any]",
    decimal: str = ".",
    blanks: tuple[str, ...] = BLANKS,
    *,
    narrowed: bool = False,
    unquoted: bool = False,
) -> Distinct:
    """Return the distinct values. Typed fractions are spelled with `decimal`, like the text around them.

    `narrowed` turns full-width characters into plain ones, and `unquoted` drops single quotes around a value.
    """
    codes, spelled = _factorize(cells, decimal)
    if narrowed and not np.asarray(pc.string_is_ascii(spelled)).all():
        spelled = pa.array([narrow(text) for text in spelled.to_pylist()], pa.large_string())
    # This calls pyarrow directly, because on a short column pandas' wrappers cost several times the work.
    texts = pc.utf8_trim_whitespace(spelled)
    if unquoted and np.asarray(pc.starts_with(texts, "'"), bool).any():
        texts = pc.replace_substring_regex(texts, r"^'\s*([^']*?)\s*'$", r"\1")
    kept = ~np.asarray(pc.is_in(pc.utf8_lower(texts), pa.array(blanks, pa.large_string())), bool)
    renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
    return Distinct(cells, pd.Index(pd.array(texts.filter(kept), _TEXT)), renumbered.take(codes))


def figures(cells: "pd.Series[Any]", decimal: str = ".") -> Distinct:
    """Return the distinct values as they are read for numbers, dates or times: '12' in single quotes is 12."""
    return distinct(cells, decimal, narrowed=True, unquoted=True)


def holds_numbers(cells: "pd.Series[Any]") -> bool:
    """Return whether the cells are numbers already, with no text to parse."""
    return infer_dtype(cells) in ("integer", "floating", "mixed-integer-float", "decimal")


def spell_each(cells: "pd.Series[Any]", decimal: str) -> NDArray[np.object_]:
    """Return cells of mixed types as text, with None for a blank."""
    objects = cells.to_numpy()
    pairs = zip(objects, pd.isna(objects), strict=True)
    return np.array([None if blank else spell(cell, decimal) for cell, blank in pairs], object)


def _factorize(cells: "pd.Series[Any]", decimal: str) -> tuple[Ints, Any]:
    """Return each row's code, or -1 for none, and the texts of the codes as a pyarrow array."""
    if cells.dtype == object:
        # Cells are spelled first, since Python holds True equal to 1 and would give both the same code.
        codes, texts = pd.factorize(spell_each(cells, decimal))
        return codes, pa.array(texts, pa.large_string())
    codes, values = cells.array.factorize()
    if isinstance(values.dtype, pd.StringDtype):
        return codes, pa.array(values, pa.large_string())
    if values.dtype.kind in "iu":
        return codes, pa.array(np.asarray(values)).cast(pa.large_string())
    return codes, pa.array([spell(value, decimal) for value in values], pa.large_string())
