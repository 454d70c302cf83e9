"""One spelling for values that mean the same, whether they come typed or as text."""

import re
import unicodedata
from datetime import date, datetime, timedelta

import numpy as np

BLANKS = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")  # the last is how SQL dumps write NULL

_TRAILING_ZEROS = re.compile(r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$")


def spell(value: object, decimal: str = ".") -> str:
    """A cell as text. Whole floats lose their ".0", as they are mostly integers that sat beside a blank."""
    if isinstance(value, str):
        return value
    if isinstance(value, datetime | date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, timedelta):
        return spell(value / timedelta(days=1), decimal)
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value).replace(".", decimal)


def fold(text: str) -> str:
    """Text without its differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def canonical(text: str) -> str:
    """The name of a category or label, under which " Yes" is "yes" and "1.0" is "1"."""
    return _TRAILING_ZEROS.sub(r"\1\2", fold(text))
