import csv
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from wocbots.data.writing import whole_file, write_csv
from wocbots.errors import InputError
from wocbots.games.study_file import STUDY_FILE
from wocbots.store.operations.history_tables import HISTORY_FILE
from wocbots.store.schema import CROWD_FILE, MODEL_FILE


def written(tmp_path, frame):
    write_csv([frame], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def test_a_file_is_replaced_only_at_the_end_and_keeps_its_permissions(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    path.chmod(0o600)
    with whole_file(path) as draft:
        draft.write_text("new")
        assert path.read_text() == "old"
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(tmp_path.iterdir()) == [path]


def test_ctrl_c_leaves_the_old_file_and_nothing_else(tmp_path):
    def interrupted():
        yield pd.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_csv(interrupted(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize(
    ("name", "message"), [("no/out", "no folder"), (".", "is a folder"), ("x" * 300, "too long")]
)
def test_a_place_that_cannot_be_written_is_refused_before_any_work(tmp_path, name, message):
    with pytest.raises(InputError, match=message), whole_file(tmp_path / name):
        pytest.fail("the work began")


@pytest.mark.parametrize("kind", [CROWD_FILE, MODEL_FILE, STUDY_FILE, HISTORY_FILE])
def test_our_databases_are_not_replaced_by_other_output(tmp_path, kind):
    path = tmp_path / "kept"
    kind.open_to_write(path).close()
    before = path.read_bytes()
    with pytest.raises(InputError, match="would be lost"):
        write_csv([pd.DataFrame({"a": [1]})], path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_history_export_replaces_an_earlier_one_but_not_a_crowd(tmp_path):
    for _ in range(2):
        with HISTORY_FILE.creating(tmp_path / "history"):
            pass
    CROWD_FILE.open_to_write(tmp_path / "crowd").close()
    with pytest.raises(InputError, match="would be lost"), HISTORY_FILE.creating(tmp_path / "crowd"):
        pytest.fail("the work began")


def test_a_dash_is_standard_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_csv([pd.DataFrame({"a": [1]})], Path("-"))
    with whole_file(Path("-")) as draft:
        draft.write_text("<p>")
    with pytest.raises(InputError, match="database to standard output"), HISTORY_FILE.creating(Path("-")):
        pass
    assert (capsys.readouterr().out, list(tmp_path.iterdir())) == ("a\n1\n<p>", [])


def test_batches_share_one_header_on_standard_output(capsys):
    write_csv([pd.DataFrame({"id": ["a"], "p": [-0.5]}), pd.DataFrame({"id": ["é"], "p": [None]})], None)
    assert capsys.readouterr().out == "id,p\na,-0.5\né,\n"


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", " =1", "\t=1"])
@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_text_cannot_become_a_formula(tmp_path, text, dtype):
    (header,), (cell,) = written(tmp_path, pd.DataFrame({text: [text]}, dtype=dtype))
    assert header == cell
    assert cell.startswith("'")
    assert cell.replace("'", "") == text


def test_a_formula_cannot_start_where_another_locale_splits_cells(tmp_path):
    assert written(tmp_path, pd.DataFrame({"id": ["a;=1"]}))[1] == ["a;'=1"]


def test_a_carriage_return_cannot_start_a_new_row(tmp_path):
    assert written(tmp_path, pd.DataFrame({"id": ["a\r=1"]})) == [["id"], ["a\n=1"]]


def test_numbers_ids_and_ordinary_text_stay_as_they_are(tmp_path):
    ids = ["007", "-5", "+4.5e-3", "1234567890123456789", "NA", "a=b", "<=50K", 'a, "b"', "x\ny", "-"]
    assert [cell for (cell,) in written(tmp_path, pd.DataFrame({"id": ids}))[1:]] == ids


def test_writing_and_the_reading_flags_load_neither_pandas_nor_numpy():
    modules = "wocbots.data.writing, wocbots.data.columns.column"
    modules += ", wocbots_cli.flags.reading, wocbots_cli.examples.movies"
    script = f"import sys, {modules}; print(sorted({{'pandas', 'numpy'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
