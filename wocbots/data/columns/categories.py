"""A category column's names: which spellings are one name, and which usual marks for a blank are names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wocbots.data.arrays import Bools
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Column, Matching
from wocbots.data.distinct import Distinct, distinct
from wocbots.data.limits import check_categories
from wocbots.data.spelling import BLANKS, canonical, truth

_MOST_FLAG_SPELLINGS = 20


def category_column(name: str, cells: "pd.Series[Any]") -> Column:
    """Return the column that says how these training cells, and all later ones, are read."""
    values = distinct(cells, blanks=("",), narrowed=True)
    not_blank: tuple[str, ...] = ()
    if (is_mark := np.array([text.lower() in BLANKS for text in values.texts.tolist()], bool)).any():
        not_blank = _marks_that_are_names(values, is_mark)
        values = distinct(cells, blanks=blanks_but(not_blank), narrowed=True)
    check_categories(len(values.texts), name)
    return Column(name, "category", matching=_matching(values), not_blank=not_blank, turkish_case=True)


def parse_categories(cells: "pd.Series[Any]", column: Column) -> Categories:
    values = distinct(cells, blanks=blanks_but(column.not_blank), narrowed=bool(column.matching))
    names = [_name(text, column) for text in values.texts.tolist()]
    codes = {name: code for code, name in enumerate(sorted(set(names)))}
    return Categories(tuple(codes), values.spread(np.array([codes[name] for name in names], np.int64), -1))


def names_of(texts: Sequence[str], column: Column) -> set[str]:
    """Return the names that the column reads these cells as."""
    return set(parse_categories(pd.Series(texts, dtype="str"), column).names)


def cells_only_in(frame: pd.DataFrame, rows: Bools) -> dict[str, list[str]]:
    """Return, by header, the cells that these rows have and no other row has, however it spells them."""
    found = {}
    for header in frame.columns:
        loosest = Column(header, "category", matching="code", turkish_case=True)
        cells = parse_categories(frame[header], loosest)
        alone = rows & (cells.codes >= 0) & ~np.isin(cells.codes, cells.codes[~rows])
        if alone.any():
            found[header] = distinct(frame[header][alone], blanks=("",)).texts.tolist()
    return found


def blanks_but(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(mark for mark in BLANKS if mark not in names)


def _marks_that_are_names(values: Distinct, is_mark: Bools) -> tuple[str, ...]:
    """Return the blank marks that are categories here: any that was declared, or else NA, as for North America."""
    cells = values.cells
    if is_mark.all():
        return ()
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return tuple(sorted(set(values.texts[is_mark].str.lower())))
    typed = isinstance(cells.dtype, pd.StringDtype) and "delimiter" not in cells.attrs
    beside_blanks = values.filled < len(cells)
    among_initials = values.holding("^[A-Z]{2,5}$")[~is_mark].all() and not are_flags(values.texts[~is_mark])
    return ("na",) if "NA" in values.texts and (typed or beside_blanks or among_initials) else ()


def _name(text: str, column: Column) -> str:
    name, matching = canonical(text, column.turkish_case), column.matching
    if matching == "yes/no" and (said := truth(name)) is not None:
        return "true" if said else "false"
    if matching == "code" and name.isdecimal():
        return name.lstrip("0") or "0"
    return name


def _matching(values: Distinct) -> Matching:
    if are_flags(values.texts):
        return "yes/no"
    if not values.holding(r"^\d+(?:\.0+)?$").any():
        return "text"
    # With zeros of several widths, as in 01 and 001, the zeros tell codes apart.
    widths = values.texts[values.holding(r"^0\d+$")].str.len()
    return "code" if widths.nunique() <= 1 else "text"


def are_flags(texts: "pd.Index[str]") -> bool:
    """Return whether all texts say yes or no, but for one such as "unknown". F and N don't, and nor do F and M."""
    if not 0 < len(texts) <= _MOST_FLAG_SPELLINGS:
        return False
    said = {name: truth(name) for name in map(canonical, texts.tolist())}
    sides = list(said.values())
    if None in sides:
        return len(sides) == len(set(sides)) == 3
    letters = said.keys() & set("yntf")
    return letters <= set("yn") or letters <= set("tf")
