import gzip
import io
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from wocbots.data import limits
from wocbots.data.ids.canonical import read_ids
from wocbots.data.read.options import ReadOptions
from wocbots.data.read.reading import read_batches, read_table
from wocbots.errors import InputError, LimitError

HEADER = ["id", "city", "spend"]
ROWS = [["007", "Zürich", "12.50"], ["1234567890123456789", "São Paulo", "3 €"], ["NA", "New York", ""]]
CLEAN = "".join(",".join(row) + "\n" for row in [HEADER, *ROWS])

SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-le"),
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "pipes": CLEAN.replace(",", "|").encode(),
    "spaces after commas": CLEAN.replace(",", ", ").encode(),
    "excel's hint": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "title": ("Sales report\n\nExported,2024-01-31\n" + CLEAN).encode(),
    "padded title": ("Sales report,,\n,,\n" + CLEAN).encode(),
    "empty rows": CLEAN.replace("\n", "\n\n ,,\n").encode(),
    "trailing commas": CLEAN.replace("\n", ",\n").encode(),
    "spaced header": CLEAN.replace("city", " city ").encode(),
    "repeated header": CLEAN.replace("NA,", "id,city,spend\nNA,").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS).encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "loans.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def database(path, **tables):
    with closing(sqlite3.connect(path)) as connection:
        for name, frame in tables.items():
            frame.to_sql(name, connection, index=False)
    return path


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_cells_as_written(saved, way):
    table = read_table(saved(SAVED[way]))
    assert list(table.columns) == HEADER
    assert table.to_numpy().tolist() == ROWS
    assert table.attrs["source"] == "loans.csv"


@pytest.mark.parametrize("way", ["clean", "gzip", "json lines"])
def test_a_dash_reads_standard_input(monkeypatch, way):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED[way])))
    table = read_table(Path("-"))
    assert table.to_numpy().tolist() == ROWS
    assert table.attrs["source"] == "standard input"


@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx", "jsonl", "db"])
def test_batches_number_their_rows_from_the_start_of_the_file(tmp_path, kind):
    frame, path = pd.DataFrame({"id": list("abcde"), "x": range(5)}), tmp_path / f"t.{kind}"
    {
        "csv": lambda: frame.to_csv(path, index=False),
        "parquet": lambda: frame.to_parquet(path),
        "xlsx": lambda: frame.to_excel(path, index=False),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "db": lambda: database(path, loans=frame),
    }[kind]()
    batches = list(read_batches(path, ReadOptions(), 2))
    assert [list(batch.index) for batch in batches] == [[0, 1], [2, 3], [4]]
    assert [read_ids(batch, "id") for batch in batches] == [["a", "b"], ["c", "d"], ["e"]]
    assert {batch.attrs["source"] for batch in batches} == {path.name}


def test_a_batch_comes_before_the_rest_of_the_file_is_read(saved):
    batches = read_batches(saved("a,b\n" + "1,2\n" * 5000 + "1,2,3\n"), ReadOptions(), 100)
    assert len(next(batches)) == 100
    with pytest.raises(InputError, match="has 2 columns, but line 5002 has 3"):
        list(batches)


def test_long_integer_ids_survive_beside_a_blank_in_typed_files(tmp_path):
    frame = pd.DataFrame({"id": pd.array([1234567890123456789, None], "Int64"), "x": [1, 2]})
    frame.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.jsonl").write_text('{"id": 1234567890123456789}\n{"x": 2}\n')
    database(tmp_path / "t.db", loans=frame)
    for path in tmp_path.iterdir():
        assert read_ids(read_table(path), "id") == ["1234567890123456789", ""]


def test_an_index_stored_in_parquet_is_a_column(tmp_path):
    pd.DataFrame({"x": [1, 2]}, pd.Index(["a", "b"], name="id")).to_parquet(tmp_path / "t.parquet")
    assert read_ids(read_table(tmp_path / "t.parquet"), "id") == ["a", "b"]


def test_a_sheet_is_found_beside_notes_and_under_a_title(tmp_path):
    rows = [["Loans"], [], ["id", "age", "note"], ["007", 31, "late"], [], ["008", 45.5]]
    table = read_table(workbook(tmp_path / "t.xlsx", notes=[["Exported today"]], loans=rows))
    assert table.to_dict("list") == {"id": ["007", "008"], "age": [31, 45.5], "note": ["late", None]}


def test_one_of_several_sheets_must_be_named(tmp_path):
    path = workbook(tmp_path / "t.xlsx", old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]])
    with pytest.raises(InputError, match=r'2 sheets: "old", "new"\. Name one with --sheet'):
        read_table(path)
    assert read_table(path, ReadOptions(sheet="New")).to_numpy().tolist() == [[3, 4]]


def test_one_of_several_database_tables_must_be_named(tmp_path):
    path = database(tmp_path / "t.db", loans=pd.DataFrame({"a": [1]}), order=pd.DataFrame({"a": [2]}))
    with pytest.raises(InputError, match="Name one with --table"):
        read_table(path)
    with pytest.raises(InputError, match='Did you mean "loans"'):
        read_table(path, ReadOptions(sheet="loan"))
    assert read_table(path, ReadOptions(sheet="order"))["a"].tolist() == [2]


def test_a_table_with_no_header_needs_the_option(saved):
    path = saved("31,clerk,no\n45,cook,yes\n")
    with pytest.raises(InputError, match=r"line 1 looks like data\. Pass --no-header"):
        read_table(path)
    table = read_table(path, ReadOptions(header=False))
    assert table.to_dict("list") == {
        "column_1": ["31", "45"],
        "column_2": ["clerk", "cook"],
        "column_3": ["no", "yes"],
    }


@pytest.mark.parametrize(
    ("text", "options", "header"),
    [
        ("0,1\n5,6\n7,8\n", ReadOptions(), ["0", "1"]),
        ("2023,2024,sold\n5,6,1\n7,8,0\n", ReadOptions(), ["2023", "2024", "sold"]),
        ("shop,2024\na,6\nb,8\n", ReadOptions(header=True), ["shop", "2024"]),
        (",x\n0,6\n1,8\n", ReadOptions(), ["unnamed_1", "x"]),
        ("customer id\n17\n18\n", ReadOptions(), ["customer id"]),
        ("rate;sum\n1,5;2,5\n3,5;4,5\n", ReadOptions(), ["rate", "sum"]),
        ("a:b\n1:2\n3:4\n", ReadOptions(delimiter=":"), ["a", "b"]),
    ],
)
def test_unusual_headers_are_still_headers(saved, text, options, header):
    table = read_table(saved(text), options)
    assert (list(table.columns), len(table)) == (header, 2)


@pytest.mark.parametrize("plain_rows", [0, 20_000])
@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1252", "Köln"),
        ("cp1250", "Łódź"),
        ("cp1251", "Город"),
        ("cp1254", "Muğla"),
        ("gb18030", "北京"),
        ("big5", "台北"),
        ("cp932", "東京"),
        ("cp949", "서울"),
    ],
)
def test_a_code_page_is_never_guessed_and_is_read_once_named(saved, encoding, word, plain_rows):
    path = saved(("n,city\n" + "1,Rome\n" * plain_rows + f"2,{word}\n").encode(encoding))
    with pytest.raises(InputError, match=f"loans.csv is not Unicode text.*--encoding: .*{encoding}"):
        read_table(path)
    assert read_table(path, ReadOptions(encoding=encoding))["city"].iloc[-1] == word


@pytest.mark.parametrize("text", ["город,долг\nx,1\n", '{"город": "x", "долг": 1}\n'])
def test_russian_headers_are_not_read_as_western_letters(saved, text):
    path = saved(text.encode("cp1251"))
    with pytest.raises(InputError, match="cp1251 for Cyrillic"):
        read_table(path)
    assert list(read_table(path, ReadOptions(encoding="cp1251"))) == ["город", "долг"]


def test_a_byte_order_mark_is_no_part_of_the_header_when_the_encoding_is_named(saved):
    assert list(read_table(saved(SAVED["bom"]), ReadOptions(encoding="utf-8"))) == HEADER


def test_a_url_in_place_of_a_file_is_not_quoted():
    with pytest.raises(InputError, match="not a URL") as refused:
        read_table(Path("postgresql://me:secret@127.0.0.1/bank"))
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "has no rows"),
        ("a,b\n", {}, "has no rows"),
        ("id,city,n\na,Rome,1\nb,Oslo,2\nTotal,,3\n", {}, "Line 4 of loans.csv holds totals"),
        ("a,b,a\n1,2,3\n", {}, 'two columns called "a"'),
        ("a,b,c\n1,2,3\n1,2,3\n1,2", {}, "has 3 columns, but line 4 has 2"),
        ('a,b\n1,2\n3,"open\n5,6\n', {}, "Line 3 of loans.csv is not valid CSV"),
        ('{"a": 1}\n{"a": \n', {}, "Line 2 of loans.csv is not a JSON object"),
        (bytes(range(256)) * 4, {}, "is not Unicode text. Save it as CSV"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "incomplete gzip"),
        (b"PAR1\x15 cut short", {}, "incomplete Parquet"),
        (b"PK\x03\x04 cut short", {}, "not a readable .xlsx"),
        (b"SQLite format 3\0 cut short", {}, "Can't read the database"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "is not utf-8 text"),
        (CLEAN, {"encoding": "klingon"}, '"klingon" is not an encoding'),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_broken_file_gets_a_message_that_names_the_cause(saved, content, options, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content), ReadOptions(**options))


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nope\.csv: No such file"):
        read_table(tmp_path / "nope.csv")
    with pytest.raises(InputError, match="Is a directory"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("limit", "way", "message"),
    [
        ("MAX_BYTES", "clean", "GB"),
        ("MAX_BYTES", "gzip", "GB"),
        ("MAX_CELLS", "clean", "limit of 2 cells"),
        ("MAX_COLUMNS", "clean", "has 3 columns"),
        ("MAX_COLUMNS", "json lines", "has 3 columns"),
    ],
)
def test_a_table_past_a_limit_is_refused(saved, monkeypatch, limit, way, message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(LimitError, match=message):
        read_table(saved(SAVED[way]))


def test_a_first_row_that_ends_in_blanks_is_no_title_when_there_is_no_header(saved):
    table = read_table(saved("Title\n7,3,,,,\n" + "1,2,3,4,5,6\n" * 3), ReadOptions(header=False))
    assert table["column_1"].tolist() == ["7", "1", "1", "1"]
