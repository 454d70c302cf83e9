"""The apostrophe that keeps a spreadsheet from running our text as a formula."""

import re

# Where a spreadsheet would start a formula: at the start of a cell, unless it is a number or a lone sign,
# or after a character at which some spreadsheets start a new cell.
_FORMULA = re.compile(r"^(?=\s*[-+=@])(?![-+]?\Z|[-+][\d.,]+(?:[eE][-+]?\d+)?%?\Z)|(?<=[;\t])(?=[-+=@])")
_APOSTROPHE = re.compile(r"^'(?=\s*[-+=@])|(?<=[;\t])'(?=[-+=@])")


def defuse(text: str) -> str:
    # Python's writer leaves a carriage return unquoted, where it would start a new row.
    return _FORMULA.sub("'", text.replace("\r\n", "\n").replace("\r", "\n"))


def restore(text: str) -> str:
    """The text that `defuse` would have turned into this one, or else this one."""
    if "'" not in text:
        return text
    bare = _APOSTROPHE.sub("", text)
    return bare if defuse(bare) == text else text
