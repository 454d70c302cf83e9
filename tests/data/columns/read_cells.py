"""Parsing cells, and giving the results as plain lists."""

import numpy as np
import pandas as pd

from wocbots.data.cells import Categories
from wocbots.data.columns.column import Column
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse

NUMBER, DATE, CATEGORY = Column("x", "number"), Column("x", "date"), Column("x", "category")


def plain(cells):
    if isinstance(cells, Categories):
        return [cells.names[code] if code >= 0 else None for code in cells.codes]
    return [None if np.isnan(number) else number for number in cells]


def parsed(column, *cells):
    return plain(parse(pd.DataFrame({"x": pd.Series(cells, dtype=object)}), [column])["x"])


def trained_and_parsed(frame):
    columns, _ = choose_columns(frame, list(frame.columns), keep_all=True)
    return columns, {name: plain(cells) for name, cells in parse(frame, columns).items()}
