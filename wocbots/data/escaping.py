"""Making others' text safe in a spreadsheet, where it could run as a formula, and in a terminal."""

import re

# Where a spreadsheet would start a formula: at the start of a cell, unless it is a number or a lone sign,
# or after a character at which some spreadsheets start a new cell.
_SIGN = r"[-+\uff0d\uff0b]"
_START = r"[-+=@\uff0d\uff0b\uff1d\uff20]"  # East Asian spreadsheets take the full-width forms too
_FORMULA = re.compile(
    rf"^(?=\s*{_START})(?!{_SIGN}?\Z|{_SIGN}[\d.,]+(?:[eE][-+]?\d+)?%?\Z)|(?<=[;\t])(?={_START})"
)
_APOSTROPHE = re.compile(rf"^'(?=\s*{_START})|(?<=[;\t])'(?={_START})")


def defuse(text: str) -> str:
    # Python's writer leaves a carriage return unquoted, where it would start a new row.
    return _FORMULA.sub("'", text.replace("\r\n", "\n").replace("\r", "\n"))


def restore(text: str) -> str:
    """Undo `defuse`. A text that `defuse` could not have written is returned as it is."""
    if "'" not in text:
        return text
    bare = _APOSTROPHE.sub("", text)
    return bare if defuse(bare) == text else text


# Control codes, line breaks, the marks that reorder a line, and halves of characters.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return the text as one line that can't move the cursor or recolour a terminal."""
    return _CONTROLS.sub(" ", text)
