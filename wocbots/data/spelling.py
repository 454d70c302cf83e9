"""One spelling for values that mean the same, whether they come typed or as text."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np

BLANKS = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")  # the last is how SQL dumps write NULL

YES = frozenset({"true", "1", "yes", "y", "t", "ja", "oui", "si", "sí", "wahr", "vrai", "verdadero", "是"})
NO = frozenset({"false", "0", "no", "n", "f", "nein", "non", "falsch", "faux", "falso", "否"})

_TRAILING_ZEROS = re.compile(r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$")
_OTHER_WIDTHS = re.compile("[\u3000\uff01-\uffee]+")
# Text that is copied from a web page often brings these along.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")


def spell(value: object, decimal: str = ".") -> str:
    """Return a cell as text. Whole floats lose their ".0", as most are integers that sat beside a blank."""
    if isinstance(value, str):
        return value
    if isinstance(value, datetime | date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, timedelta):
        return spell(value / timedelta(days=1), decimal)
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return str(int(value))  # a database's NUMERIC(38, 10) is exact, however many zeros it shows
    if isinstance(value, bytes):
        return _spell_bytes(value)
    return str(value).replace(".", decimal)


def _spell_bytes(value: bytes) -> str:
    """Return bytes as text, a UUID or hexadecimal, which is how databases show the text, UUIDs and hashes they keep."""
    with suppress(UnicodeError):
        if (text := value.decode()).isprintable():
            return text
    return str(UUID(bytes=value)) if len(value) == 16 else value.hex()


def narrow(text: str) -> str:
    """Turn full-width letters and digits into plain ones. NFKC on the whole text would also turn 10² into 102."""
    if text.isascii():
        return text
    return _OTHER_WIDTHS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), _INVISIBLE.sub("", text))


def fold(name: str) -> str:
    """Return the form in which two spellings of a name are equal, whatever their case, spacing and width."""
    return _fold_case(narrow(name), turkish_case=True)


def canonical(text: str, turkish_case: bool = True) -> str:
    """Return the name of a category or label, under which " Yes" is "yes" and "1.0" is "1"."""
    return _TRAILING_ZEROS.sub(r"\1\2", _fold_case(text, turkish_case))


def _fold_case(text: str, turkish_case: bool) -> str:
    """Return the text without its differences of case, spacing and Unicode form.

    Turkish pairs I with a dotless i, and i with a dotted capital. To match in any language, all four become i.
    """
    folded = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    return folded.replace("i\u0307", "i").replace("\u0131", "i") if turkish_case else folded


def truth(text: str) -> bool | None:
    """Return True for a yes, such as 1.0, False for a no, such as N, and None for any other text."""
    name = canonical(text)
    return True if name in YES else False if name in NO else None


def words(header: object) -> str:
    """Split a header into lower-case words, so that "customerID" and "Customer_Id" are both "customer id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", narrow(str(header)))
    return " ".join(re.findall(r"[^\W_]+", fold(spaced)))
