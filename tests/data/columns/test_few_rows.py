"""The fast path for a few rows gives just what the whole parser gives, errors included."""

from dataclasses import replace
from datetime import date
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wocbots.aggregator.predict import requests
from wocbots.crowd.answers import Batch, Description
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Column, Labels
from wocbots.data.columns.parsing import parse
from wocbots.data.few_rows import FEW
from wocbots.errors import InputError, LimitError
from wocbots.rpc.messages.fields import pack_batch, unpack_batch
from wocbots.v1.aggregator_pb2 import PredictRequest

READINGS = [
    Column("x", "number"),
    Column("x", "number", decimal=",", delimiter=";"),
    Column("x", "category"),
    Column("x", "number", matching="yes/no"),
    Column("x", "category", matching="yes/no"),
    Column("x", "category", matching="code"),
    Column("x", "category", matching="text", not_blank=("na", "?")),
    Column("x", "time"),
    Column("x", "date"),
    Column("x", "date", day_first=True),
]
COLUMNS = st.sampled_from(READINGS)
TIMES = ["14:30", "2:30 PM", "1h 30m", "45322", "1706691600", "\uff11\uff14:\uff13\uff10"]
NUMERALS = ["7", "007", "7.0", "-0", "1,5", "1.5", "1,234", "12%", "$3", "(4)", "1e3", " 8 ", "NA", "", " "]
DATES = ["2024-01-31", "31/01/2024", "01/02/2024", "1/2/24", "2024-01-31T10:00:00+02:00", "20240131", "null"]
WORDS = [
    "Pilot",
    "pilot ",
    "'=1",
    "True",
    "inf",
    "\x1f7",
    "\u00a07\u2003",
    "\u200b",
    "a\0b",
    "a\0",
    "é" * 300,
]
FLAGS = ["1", "0", "N", "yes", "\uff11", "?"]
KNOWN_TEXTS = NUMERALS + DATES + TIMES + WORDS + FLAGS
TEXTS = st.sampled_from(KNOWN_TEXTS) | st.text(max_size=4)
WHOLE = st.sampled_from([0, 7, -3, 20240131, 2**24 + 2, 10**15 + 1, 2**53 - 1, 2**53 + 1, 2**63 - 1])
FLOATS = st.sampled_from([0.1, -0.0, 1e-7, 1e15, 1e22, np.nan, np.inf]) | WHOLE.map(float) | st.floats()
JSON = st.none() | st.booleans() | FLOATS | TEXTS
ODD = st.sampled_from(
    [pd.NA, pd.NaT, Decimal("1.50"), date(2024, 1, 31), np.float32(0.1), np.int8(3), np.str_("7"), 10**30]
)
DTYPES = [
    *((dtype, TEXTS | st.none()) for dtype in ("str", "string", "category", "string[pyarrow]", object)),
    *((dtype, WHOLE | st.none()) for dtype in ("Int64", "int64[pyarrow]", "category", object)),
    *((dtype, FLOATS) for dtype in ("float64", "Float64", "double[pyarrow]", "category", "Sparse[float]")),
    *((dtype, WHOLE.map(float) | st.floats(width=32)) for dtype in ("float32", "Float32", "float[pyarrow]")),
    *((dtype, st.integers(0, 127)) for dtype in ("int8", "uint64", "float16", "timedelta64[ns]")),
    *((dtype, st.dates(date(1900, 1, 1), date(2100, 1, 1))) for dtype in ("datetime64[ns]", object)),
    ("int64", WHOLE),
    ("bool", st.booleans()),
    ("boolean", st.booleans() | st.none()),
    (object, JSON | WHOLE | ODD),
]


def few(cells):
    return st.lists(cells, min_size=1, max_size=3) | st.lists(cells, min_size=1, max_size=FEW)


def description_of(*columns):
    return Description(Labels("y", "no", "yes"), "id", False, columns, 0.5, 100, (), "")


def outcome(read):
    """What was read, in a form that can be compared, or else the error."""
    try:
        batch = read()
    except (InputError, LimitError) as error:
        return str(error)
    return batch.rows, list(batch.ids), {name: spelled(cells) for name, cells in batch.table.items()}


def spelled(cells):
    if isinstance(cells, Categories):
        return [None if code < 0 else cells.names[code] for code in cells.codes]
    return cells.dtype, [None if np.isnan(each) else each for each in cells]


def from_json(message, description):
    return requests.Request(Batch(len(message.rows)), [dict(row.items()) for row in message.rows]).read(
        description
    )


def from_packed(message, description):
    return requests.Request(unpack_batch(message)).read(description)


def assert_same_by_both_paths(read):
    with patch.object(requests, "FEW", -1):
        whole = outcome(read)
    assert outcome(read) == whole


@pytest.mark.parametrize(("dtype", "cells"), DTYPES, ids=[str(dtype) for dtype, _ in DTYPES])
@settings(max_examples=12)
@given(data=st.data(), column=COLUMNS)
def test_a_frames_cells_and_ids(dtype, cells, data, column):
    series = pd.Series(data.draw(few(cells)), dtype=dtype)
    frame = pd.DataFrame({"x": series, "other": 0.5}).set_axis(range(40, 40 + len(series)))
    assert_same_by_both_paths(lambda: requests.batch_of(frame, description_of(column), None)[0])
    assert_same_by_both_paths(lambda: requests.batch_of(frame, description_of(), "x")[0])


@settings(max_examples=100)
@given(few(st.fixed_dictionaries({"id": TEXTS | FLOATS, "x": JSON})), COLUMNS)
def test_json_rows(rows, column):
    request = PredictRequest(rows=rows)
    assert_same_by_both_paths(lambda: from_json(request, description_of(column)))


@settings(max_examples=80)
@given(few(TEXTS | st.none()), COLUMNS)
def test_packed_batches(texts, column):
    names = tuple({each: None for each in texts if each is not None})
    cells = Categories(names, np.array([-1 if each is None else names.index(each) for each in texts]))
    packed = pack_batch(Batch(len(texts), (), {"x": cells}))
    assert_same_by_both_paths(lambda: from_packed(packed, description_of(column)))


@pytest.mark.parametrize("column", READINGS, ids=repr)
def test_a_cell_is_read_as_training_read_it_in_json_and_when_the_client_has_packed_it(column):
    description = description_of(column)
    for cell in [*KNOWN_TEXTS, True, False, 1.0, 0.0, 2134.0, 0.5, None]:
        try:
            trained = Batch(1, (), parse(pd.DataFrame({"x": [cell]}), [column]))
        except InputError:
            continue
        as_json = from_json(PredictRequest(rows=[{"x": cell}]), description)
        packed = from_packed(pack_batch(trained), description)
        assert spelled(as_json.table["x"]) == spelled(packed.table["x"]) == spelled(trained.table["x"]), cell


def test_plain_rows_need_no_parser_once_their_texts_are_known_and_an_error_names_its_row():
    description = description_of(Column("job", "category"), Column("age", "number"))
    frame = pd.DataFrame({"id": [7, 8], "job": ["Pilot", None], "age": ["31", "old"]})
    with patch.object(requests, "parse", side_effect=AssertionError):
        assert requests.batch_of(frame[:1], description, None)[0].ids == ["7"]
    with pytest.raises(InputError, match='row 2 of column "age" holds "old"'):
        requests.batch_of(frame, description, None)


def test_one_row_is_asked_about_at_its_time_though_that_header_is_in_full_width_letters():
    description = replace(description_of(), time_column=Column("at", "date"))
    frame = pd.DataFrame({"id": ["7"], "\uff41\uff54": ["1970-01-31"]})
    assert requests.batch_of(frame, description, None)[0].times.tolist() == [30]
