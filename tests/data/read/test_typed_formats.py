"""Parquet files and workbooks as other programs write them."""

import subprocess
import sys
from datetime import date, datetime, time
from io import BytesIO
from random import Random
from uuid import UUID
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse
from wocbots.data.ids.canonical import read_ids
from wocbots.data.read.options import ReadOptions
from wocbots.data.read.reading import read_batches, read_table
from wocbots.errors import InputError

SHEET = "xl/worksheets/sheet1.xml"
LOANS = pd.DataFrame(
    {"id": ["a", "b"], "sum": [1.5, 2], "due": [datetime(2024, 1, 31), datetime(2024, 2, 1)]}
)


def days(*dates):
    return [(each - date(1970, 1, 1)).days for each in dates]


def cells_of(table, name):
    return parse(table, choose_columns(table, [name])[0])[name].tolist()


def test_sparks_end_of_time_is_in_9999(tmp_path):
    table = pa.table({"until": [datetime(9999, 12, 31), datetime(1, 1, 1)]})
    pq.write_table(table, tmp_path / "t", use_deprecated_int96_timestamps=True)
    assert cells_of(read_table(tmp_path / "t"), "until") == days(date(9999, 12, 31), date(1, 1, 1))


def test_a_named_range_of_ids_is_a_column_in_every_batch(tmp_path):
    pd.DataFrame({"x": range(3)}, pd.RangeIndex(1001, 1007, 2, name="id")).to_parquet(tmp_path / "t")
    batches = read_batches(tmp_path / "t", ReadOptions(), 2)
    assert [read_ids(batch, "id") for batch in batches] == [["1001", "1003"], ["1005"]]


def test_a_range_is_no_column_if_it_is_unnamed_or_rows_were_dropped_since(tmp_path):
    frame = pd.DataFrame({"x": range(3)})
    for table in (pa.table(frame), pa.table(frame.rename_axis("id")).slice(1)):
        pq.write_table(table, tmp_path / "t")
        assert list(read_table(tmp_path / "t").columns) == ["x"]


def test_periods_are_dates_in_a_process_that_has_not_met_one(tmp_path):
    frame = pd.DataFrame({"quarter": pd.period_range("2024-01", periods=2, freq="Q")})
    frame.to_parquet(tmp_path / "t")
    assert cells_of(read_table(tmp_path / "t"), "quarter") == days(date(2024, 1, 1), date(2024, 4, 1))
    code = "import pathlib, wocbots.data.read.reading as r; print(r.read_table(pathlib.Path(input())).quarter[1])"
    printed = subprocess.check_output([sys.executable, "-c", code], input=str(tmp_path / "t"), text=True)
    assert printed == "2024Q2\n"


def test_binary_ids_are_those_that_a_csv_export_shows(tmp_path):
    uuid = UUID("6f9619ff-8b86-d011-b42d-00c04fc964ff")
    typed = {"text": [b"C-17"], "bytes": pa.array([uuid.bytes], pa.binary(16)), "hash": [b"\xde\xad\x00"]}
    pq.write_table(pa.table(typed | {"uuid": pa.array([uuid.bytes], pa.uuid())}), tmp_path / "t")
    table = read_table(tmp_path / "t")
    assert [read_ids(table, name)[0] for name in table] == ["C-17", str(uuid), "dead00", str(uuid)]


def test_declared_categories_stay_so_across_batches(tmp_path):
    pd.DataFrame({"grade": pd.Categorical([3] * 10_000 + [7])}).to_parquet(tmp_path / "t")
    table = read_table(tmp_path / "t")
    assert (choose_columns(table, ["grade"])[0][0].kind, table.attrs["source"]) == ("category", "t")


def rewritten(path, change, frame=LOANS):
    """A workbook whose parts have each been through `change`."""
    frame.to_excel(original := BytesIO(), index=False)
    with ZipFile(original) as old, ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name).decode()))
    return path


def test_a_strict_workbook_is_read(tmp_path):
    def strict(name, text):
        usual, own = "http://schemas.openxmlformats.org/", "http://purl.oclc.org/ooxml/"
        text = text.replace(f"{usual}spreadsheetml/2006/", f"{own}spreadsheetml/")
        text = text.replace(f"{usual}officeDocument/2006/", f"{own}officeDocument/")
        text = text.replace("<workbook ", '<workbook conformance="strict" ')
        return text.replace('t="n"><v>45322<', 't="d"><v>2024-01-31<')

    table = read_table(rewritten(tmp_path / "t", strict))
    assert (read_ids(table, "id"), cells_of(table, "sum")) == (["a", "b"], [1.5, 2])
    assert cells_of(table, "due") == days(date(2024, 1, 31), date(2024, 2, 1))


def test_a_date_whose_format_was_lost_is_still_that_date(tmp_path):
    frame = pd.DataFrame({"x": [datetime(2024, 1, 31), 45323, 45324.5], "at": [time(6), time(12), time(18)]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    (first,) = days(date(2024, 1, 31))
    assert cells_of(table := read_table(tmp_path / "t.xlsx"), "x") == [first, first + 1, first + 2.5]
    assert cells_of(table, "at") == [0.25, 0.5, 0.75]


@pytest.mark.parametrize(
    ("part", "whole", "damaged"),
    [
        (SHEET, "<v>1.5</v>", "<v>1.x</v>"),
        (SHEET, 'r="B2"', 'r="2B"'),
        (SHEET, 'r="B2" t="n"><v>1.5', 'r="B2" t="s"><v>99'),
        (SHEET, "</sheetData>", ""),
        ("xl/workbook.xml", "sheetId=", "sheetIt="),
        ("xl/workbook.xml", "sheets>", "others>"),
        ("xl/styles.xml", '<sz val="11"', '<sz val="x"'),
    ],
)
def test_a_damaged_workbook_gets_a_message(tmp_path, part, whole, damaged):
    path = rewritten(
        tmp_path / "t", lambda name, text: text.replace(whole, damaged) if name == part else text
    )
    with pytest.raises(InputError, match=r"not a readable \.xlsx workbook"):
        read_table(path)


@pytest.mark.parametrize("write", [LOANS.to_excel, LOANS.to_parquet])
def test_no_changed_byte_gives_a_traceback(tmp_path, write):
    write(whole := BytesIO())
    random, refused = Random(0), 0
    for _ in range(60):
        content = bytearray(whole.getvalue())
        content[random.randrange(8, len(content))] ^= 1 << random.randrange(8)
        (tmp_path / "t").write_bytes(content)
        try:
            read_table(tmp_path / "t")
        except InputError:
            refused += 1
    assert refused
