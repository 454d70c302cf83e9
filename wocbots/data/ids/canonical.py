"""The ids by which parties agree on a row. They are text, so 007 is not 7 and 19 digits keep all 19."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wocbots.data.distinct import Distinct, distinct
from wocbots.data.escaping import restore
from wocbots.data.headers import find_column, row_number
from wocbots.data.ids.plain import are_plain
from wocbots.data.spelling import narrow, spell
from wocbots.errors import InputError, counted

EXACT_INTEGERS = 2**53  # from here on, one float stands for several whole numbers

_LONGEST_IN_EXCEL = 10**11  # from here on, Excel saves a number as 1.23457E+11
_FEWEST_ROUNDED_DIGITS = 5  # printf keeps six or seven, and %g drops a final zero
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')  # how exports keep a spreadsheet from dropping leading zeros
_UUID = re.compile(r"\{?([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})\}?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[, '\u2019\u00a0\u202f]\d{3})+", re.ASCII)  # as a spreadsheet shows it
# 1001.0, 1.001e+03 and R's 1e+05. Not 1.000, which may be a thousand, nor 1E5, which may be hexadecimal.
_FLOAT = re.compile(
    r"-?(?!\d{1,3}[.,]000\Z)(?:0|[1-9]\d{0,308})[.,]0+|-?[1-9](?:[.,]\d+[eE]\+?|[eE]\+)\d\d?", re.ASCII
)
_LOST_DIGITS = (
    "which was stored as a floating-point number and may have lost its last digits. "
    "Export the ids again from their source, as text or integers."
)


def read_id(text: str) -> str:
    """Return the canonical form of an id, in which it is matched, hashed and stored. See docs/reference/files.md.

    It depends on this text alone, so each party reaches it without seeing another's ids.
    """
    if text.isalnum() and text.isascii():
        return text
    text = as_given(text if text.isascii() else unicodedata.normalize("NFC", narrow(text)))
    if quoted := _KEPT_AS_TEXT.fullmatch(text):
        return read_id(quoted[1])
    if uuid := _UUID.fullmatch(text):
        return uuid[1].lower()
    if _GROUPED.fullmatch(text):
        return "".join(filter(str.isdigit, text))
    number = _as_whole_number(text)
    return text if number is None or _is_rounded(text) else str(number)


def read_each_id(texts: Sequence[str]) -> list[str]:
    """Return the canonical form of each id."""
    return list(texts if are_plain(texts) else map(read_id, texts))


def as_given(text: str) -> str:
    """Return an id as output shows it: without its outer spaces or our apostrophe."""
    return restore(text.strip()).strip()


def read_ids(frame: pd.DataFrame, column: str) -> list[str]:
    """Return each row's id in its canonical form, or "" for a blank. "NA" is an id too."""
    cells = frame[find_column(frame, column)]
    if holds_plain_ids(cells):
        return cells.tolist()
    values = distinct(cells, blanks=("",))
    _require_every_digit(values)
    texts = np.array(read_each_id(values.texts.tolist()), object)
    return values.spread(texts, "").tolist()


def holds_plain_ids(cells: "pd.Series[Any]") -> bool:
    """Return whether a column is all text of ASCII letters and digits, which is canonical as it stands."""
    is_text = isinstance(cells.dtype, pd.StringDtype)
    return is_text and bool(pc.all(pc.ascii_is_alnum(pa.array(cells.array)), skip_nulls=False).as_py())


def read_named_ids(named: Iterable[object]) -> list[str]:
    """Return the canonical forms of ids that were typed or passed one by one, without repeats."""
    ids = list(dict.fromkeys(read_id(spell(each)) for each in named))
    if not ids or "" in ids:
        raise InputError("Give at least one id, and none that is blank.")
    return ids


def has_lost_digits(cell: Any) -> bool:
    """Return whether this is a float, typed or written out, that is too coarse to tell one id from the next."""
    if isinstance(cell, float | np.floating):
        return bool(abs(cell) >= 2 ** (np.finfo(type(cell)).nmant + 1))
    return isinstance(cell, str) and _as_whole_number(cell.strip()) is not None and _is_rounded(cell.strip())


def _require_every_digit(values: Distinct) -> None:
    lost = np.array(values.holding(r"^-?\d+(?:[.,]|[eE]\+)"))
    lost[lost] = [has_lost_digits(text) for text in values.texts[lost].tolist()]
    if values.cells.dtype.kind in "fO" and not isinstance(values.cells.dtype, pd.StringDtype):
        long = np.flatnonzero(values.spread(values.holding(r"^-?\d{8}"), False))
        cells = values.cells.iloc[long].to_numpy()
        lost[values.codes[long[np.array([has_lost_digits(cell) for cell in cells], bool)]]] = True
    values.refuse(lost, lambda _: _LOST_DIGITS)


def _as_whole_number(text: str) -> int | None:
    """Return the whole number that this text writes as a float, if it does."""
    if not _FLOAT.fullmatch(text):
        return None
    number = Decimal(text.replace(",", "."))
    return int(number) if number == int(number) else None


def _is_rounded(text: str) -> bool:
    """Return whether a number that is written as a float may have lost digits other than zeros."""
    # Java's 1.2E7 and R's 1e+05 drop only zeros. Excel's 1.23E+08 and printf's 1.234567e+08 drop any digit.
    number = abs(Decimal(text.replace(",", ".")))
    _, digits, dropped = number.as_tuple()
    if "+" in text and int(dropped) > 0:
        return "E" in text or len(digits) >= _FEWEST_ROUNDED_DIGITS or number >= _LONGEST_IN_EXCEL
    return number >= EXACT_INTEGERS


def require_no_blank(ids: Sequence[str], source: str, frame: pd.DataFrame | None = None) -> None:
    """Refuse blank ids. If they come from a `frame` that has lost rows, it tells their numbers in the file."""
    if "" in ids:
        blank = [position for position, each in enumerate(ids) if not each]
        rows = [str(position + 1 if frame is None else row_number(frame, position)) for position in blank[:4]]
        raise InputError(
            f"{source} has {counted(len(blank), 'blank id')}, in row {_first_few(rows)}. Give every row an id."
        )


def require_unique(ids: Sequence[str], source: str, advice: str = "") -> None:
    require_no_blank(ids, source)
    if repeated := [f'"{each}"' for each, count in Counter(ids).items() if count > 1]:
        found = f"{source} repeats {counted(len(repeated), 'id')}: {_first_few(repeated)}."
        raise InputError(f"{found} Give every row its own. {advice}".strip())


def _first_few(examples: list[str]) -> str:
    return ", ".join(examples[:3]) + (" and more" if len(examples) > 3 else "")
