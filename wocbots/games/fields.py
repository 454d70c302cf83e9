"""The columns of a forecast file, from cells as written to checked values. A bad cell is named by its row."""

import unicodedata

import numpy as np
import pandas as pd

from wocbots.data.arrays import Bools, Floats
from wocbots.data.columns.notation.numerals import read_numbers, scale_percentages
from wocbots.data.distinct import Distinct, distinct
from wocbots.data.headers import source_of
from wocbots.data.spelling import canonical, fold
from wocbots.errors import InputError, did_you_mean

YES_OR_NO = dict.fromkeys(("1", "yes", "y", "true"), 1.0) | dict.fromkeys(("0", "no", "n", "false"), 0.0)


def name_key(name: str) -> str:
    """Return a name without its case, spacing, letter width or final full stop."""
    return fold(unicodedata.normalize("NFKC", name)).removesuffix(".")


def names(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Read text, with NaN for an empty cell. Names with the same `name_key` get their first spelling."""
    values = distinct(cells, blanks=("",))
    spellings: dict[str, str] = {}
    texts = np.array([spellings.setdefault(name_key(text), text) for text in values.texts], object)
    return pd.Series(values.spread(texts, None), cells.index, dtype="str")


def choices(cells: "pd.Series[str]", allowed: tuple[str, ...]) -> "pd.Series[str]":
    values = distinct(cells)
    texts = np.array([fold(text) for text in values.texts], object)
    values.refuse(~np.isin(texts, allowed), lambda text: f"which is unknown. {did_you_mean(text, allowed)}")
    return pd.Series(values.spread(texts, None), cells.index, dtype="str")


def numbers(cells: "pd.Series[str]") -> Floats:
    values = distinct(cells)
    return values.spread(scale_percentages(_numbers(values), values.texts), np.nan)


def whole_numbers(cells: "pd.Series[str]") -> Floats:
    values = distinct(cells)
    read = _numbers(values)
    values.refuse((read % 1 != 0) | (np.abs(read) > 1e9), lambda _: "but it needs a whole number, such as 3.")
    return values.spread(read, np.nan)


def probabilities(cells: "pd.Series[str]", percent: bool = False, advice: str = "") -> Floats:
    """Read probabilities from 0 to 1. A cell is a percentage if it has the sign, or if `percent` is set."""
    values = distinct(cells)
    read = _numbers(values) / np.where(values.texts.str.contains("%", regex=False) | percent, 100, 1)
    values.refuse((read < 0) | (read > 1), lambda _: f"which is no probability. Write 0.7 or 70%{advice}.")
    return values.spread(read, np.nan)


def yes_or_no(cells: "pd.Series[str]") -> Floats:
    """Read yes as 1, no as 0 and a blank as NaN."""
    values = distinct(cells)
    read = np.array([YES_OR_NO.get(canonical(text.replace(",", ".")), np.nan) for text in values.texts])
    values.refuse(np.isnan(read), lambda _: "but it needs 1 or 0 (or yes or no). Leave it empty if unknown.")
    return values.spread(read, np.nan)


def require_filled(table: pd.DataFrame, column: str, header: str) -> None:
    refuse_rows(table, table[column].isna().to_numpy(), f'has nothing in column "{header}". Fill it in.')


def require_one_value(table: pd.DataFrame, column: str, per: list[str]) -> None:
    first = table.groupby(per)[column].transform("first")
    differs = (table[column].notna() & (table[column] != first)).to_numpy()
    reason = f"gives another {column} than an earlier row of its {per[-1]}. Make them agree."
    refuse_rows(table, differs, reason)


def refuse_rows(table: pd.DataFrame, wrong: Bools, reason: str) -> None:
    if wrong.any():
        raise InputError(f"In {source_of(table)}, row {table.index[wrong][0] + 1} {reason}")


def _numbers(values: Distinct) -> Floats:
    """Read numbers. Nothing in these files runs to thousands, so a comma can only be a decimal mark."""
    read = read_numbers(values.texts.str.replace(",", "."), ".")
    values.refuse(~np.isfinite(read), lambda _: "which is not a number. Correct the cell, or empty it.")
    return read
