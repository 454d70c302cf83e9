"""Spotting columns that look like personal data, by their headers and by their cells. It is a hint, and no proof."""

import re
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_numeric_dtype

from wocbots.data.columns.categories import are_flags
from wocbots.data.columns.kinds import sample
from wocbots.data.distinct import distinct
from wocbots.data.spelling import words


class Personal(NamedTuple):
    what: str  # in words that follow "it looks like"
    identifies: bool  # whether a cell alone tells who the person is, or how to reach them


_WHOSE = (
    "((customer|client|member|patient|employee|user|applicant|borrower|holder|cardholder|passenger|person|"
    "contact|owner|spouse|home|work|mobile|cell|billing|shipping|mailing|postal|primary) ?)*"
)
# Each pattern must match a whole header, so that "product name" and "years at address" are not taken.
_IDENTIFYING_HEADERS = {
    "people's names": "(first|last|full|given|family|middle|maiden|sur|fore|nick|[fl])? ?name|(vor|nach)name|"
    "nom|pr[eé]nom|nombre|apellidos?|姓名|氏名",
    "street addresses": "(street ?)?(address|addr)( ?line)?|street|stra(ss|ß)e|"
    "anschrift|adresse|direcci[oó]n|地址|住所",
    "email addresses": "e ?mail( ?address)?|邮箱",
    "phone numbers": "(phone|telephone|tel|mobile|fax|telefon|t[eé]l[eé]phone|tel[eé]fono)( ?(no|nr|num|number))?|"
    "电话|手机号?|電話番号",
    "identity numbers": "(ssn|nino|social security|national insurance|national id|tax id|passport|nhs)"
    "( ?(no|nr|num|number))?|身份证号?",
    "account numbers": "iban|(bank ?account|(credit |debit )?card) ?(no|nr|num|number)",
    "IP addresses": "ip( ?(address|addr))?",
}
_IDENTIFYING_CELLS = {
    "email addresses": r"[^@\s]+@[^@\s]+\.[A-Za-z]{2,}",
    "phone numbers": r"\+\d{1,3}[ -]\(?\d[\d ()-]{6,}|\(\d{3}\) ?\d{3}-\d{4}|\d{3}-\d{3}-\d{4}",
    "identity numbers": r"\d{3}-\d\d-\d{4}",
    "account numbers": r"[A-Z]{2}\d\d ?[A-Z\d]{4} ?(\d{4} ?){2,6}[A-Z\d]{0,4}|\d{4}([ -]\d{4}){3}",
    "street addresses": r"\d+\w?,? .*\b(street|st|road|rd|avenue|ave|lane|drive|boulevard|blvd)\b.*",
}
_SMALL_NUMBER = r"^-?\d{1,4}([.,]\d+)?$"
# These may be anywhere in a header.
_SENSITIVE_HEADERS = {
    "dates of birth": "dob|birth ?(date|day)|date of birth|born|geburtsdatum",
    "where people live": "zip ?(code)?|post(al)? ?code|plz|latitude|longitude",
    "people's sex or gender": "sex|gender|geschlecht|sexe|sexo|性别",
    "people's origin": "race|ethnicity|ethnic|nationality|citizenship|native country",
    "people's beliefs": "religion|religious|political|trade union",
    "people's health": "diagnosis|disability|disabled|pregnant|pregnancy|medication",
    "people's sexual orientation": "sexual",
}


def personal_data_in(cells: "pd.Series[Any]") -> Personal | None:
    """Return the kind of personal data that the column seems to hold, if any."""
    header = words(cells.name)
    if what := _identifying_data_in(header, cells.iloc[sample(len(cells))]):
        return Personal(what, identifies=True)
    for what, pattern in _SENSITIVE_HEADERS.items():
        if re.search(rf"\b({pattern})\b", header):
            return Personal(what, identifies=False)
    return None


def _identifying_data_in(header: str, cells: "pd.Series[Any]") -> str:
    """Return the kind of identifying data that the header names or that most cells look like, if any."""
    named = _named_in(header)
    if not named and _are_plain(cells):
        return ""
    values = distinct(cells)
    if not values.filled or are_flags(values.texts):  # "email" may just say whether there is one
        return ""
    if named and not values.holding(_SMALL_NUMBER).all():  # "address" may hold the years at one
        return named
    if values.holding(r"[@\d]").mean() <= 0.5:
        return ""
    patterns = _IDENTIFYING_CELLS.items()
    return next((what for what, each in patterns if values.holding(f"(?i)^(?:{each})$").mean() > 0.5), "")


def _named_in(header: str) -> str:
    """Return the kind of identifying data that the header names, if any."""
    patterns = _IDENTIFYING_HEADERS.items()
    return next((what for what, each in patterns if re.fullmatch(rf"{_WHOSE}({each}) ?\d?", header)), "")


def _are_plain(cells: "pd.Series[Any]") -> bool:
    """Return whether the cells are plain numbers or words, as most are. No pattern for cells matches those."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return is_numeric_dtype(cells)
    plain = pc.match_substring_regex(pa.array(cells.array), r"^(?:-?[0-9]+(?:\.[0-9]+)?|[^@\d]*)$")
    return bool(pc.all(plain, min_count=0).as_py())
