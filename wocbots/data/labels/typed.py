"""Converting for Python callers: their headers to text, and our labels back to the values that they gave."""

from typing import Any

import pandas as pd

from wocbots.data.columns.column import Labels
from wocbots.errors import InputError


def text_headers(frame: Any) -> pd.DataFrame:
    """Return a pandas or polars frame as pandas, with text for every header."""
    if hasattr(type(frame), "to_pandas"):
        frame = frame.to_pandas()
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Expected a data frame, but got a {type(frame).__name__}.")
    return frame if all(type(each) is str for each in frame.columns.tolist()) else frame.rename(columns=str)


def label_values(labels: Labels) -> list[Any]:
    """Return the labels' names in order, as numbers or booleans if those are spelled the same."""
    texts = list(labels.names)
    for convert in (int, float, "True".__eq__):
        try:
            values = [convert(text) for text in texts]
        except ValueError:
            continue
        if [str(value) for value in values] == texts:
            return values
    return texts
