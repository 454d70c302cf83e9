"""Making others' text safe to show."""

import re

# Control codes, line breaks, the marks that reorder a line, and halves of characters.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return the text as one line that can't move the cursor or recolour a terminal."""
    return _CONTROLS.sub(" ", text)
