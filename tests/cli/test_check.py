"""`wocbots check`, a party's dry run."""

import json
import logging
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

from tests.party.parties import party_of
from wocbots.casting import CrowdSpec, Role
from wocbots.data.columns.personal import personal_data_in
from wocbots.errors import InputError
from wocbots.party.data.sources import FileSource
from wocbots_cli.main import app

RANDOM = np.random.default_rng(0)
EXPORT = pd.DataFrame(
    {
        "id": [f"C{number}" for number in range(200)],
        "Name": RANDOM.choice([f"{a} {b}" for a in ("Ann", "Bo", "Cy") for b in ("Lee", "Roy", "Wu")], 200),
        "contact": [f"user{number % 50}@example.com" for number in range(200)],
        "postcode": RANDOM.choice(["AB1", "CD2", "EF3"], 200),
        "income": RANDOM.lognormal(10, 1, 200).round(2),
        "note": None,
    }
)


@pytest.fixture
def check(wocbots, tmp_path):
    def run(table, *flags):
        table.to_csv(tmp_path / "bank.csv", index=False)
        done = wocbots("check", tmp_path / "bank.csv", "--id=id", "--json", *flags)
        return json.loads(done.out) if done.ok else done.error

    return run


def uses(found):
    return {each["name"]: each["used_as"] or each["left_out"] for each in found["columns"]}


def test_it_says_what_becomes_of_each_column_and_writes_nothing(check, tmp_path):
    found = check(EXPORT)
    assert uses(found) == {
        "id": "id",
        "Name": "it looks like people's names",
        "contact": "it looks like email addresses",
        "postcode": "category",
        "income": "number",
        "note": "all blank",
    }
    assert [each["name"] for each in found["columns"] if each["personal"]] == ["Name", "contact", "postcode"]
    assert [path.name for path in tmp_path.iterdir()] == ["bank.csv"]


def test_the_node_reads_the_same_columns_and_logs_the_same_warnings(check, tmp_path, caplog):
    found = check(EXPORT)
    with caplog.at_level(logging.WARNING):
        (party := party_of(FileSource(tmp_path / "bank.csv"), tmp_path)).close()
    assert found["agents"] == {"bank": list(party.agents["bank"].columns)} == {"bank": ["postcode", "income"]}
    assert [each.reason for each in caplog.records] == found["warnings"] != []


@pytest.mark.parametrize("flag", ["--kind=Name=category", "--agent=Name,income"])
def test_a_personal_column_that_the_owner_names_is_used_with_a_warning(check, flag):
    found = check(EXPORT, flag)
    assert uses(found)["Name"] == "category"
    assert found["warnings"][0].startswith('"Name" looks like people\'s names, and is used.')


def test_it_fails_with_the_error_of_the_node(check, tmp_path):
    error = check(EXPORT.assign(income=[*EXPORT.income[:-1], "lots"]), "--agent=income")
    with pytest.raises(InputError) as raised:
        party_of(FileSource(tmp_path / "bank.csv"), tmp_path, CrowdSpec([Role(["income"])]))
    assert error == f"Error: {raised.value}" and "lots" in error
    assert '"Name" is left out' in check(EXPORT[["id", "Name"]])


@pytest.mark.parametrize(
    ("columns", "warning"),
    [
        ({}, '"income" alone'),
        ({"country": "NZ"}, '"income" alone'),
        ({"income": ["low", "high"] * 100, "plan": ["a"] * 100 + ["b"] * 100}, "only 4 combinations"),
        ({"debt": [*RANDOM.normal(size=100), *[None] * 100]}, "In 50% of the rows"),
        ({"debt": RANDOM.normal(size=200)}, None),
    ],
)
def test_it_warns_when_an_opinion_would_give_a_column_away(check, columns, warning):
    warnings = check(EXPORT[["id", "income"]].assign(**columns))["warnings"]
    assert [warning in each for each in warnings] == ([True] if warning else [])


def test_dated_rows_are_read_as_a_training_would_read_them(check):
    rows = EXPORT.assign(ref=[f"R-{number}" for number in range(200)])
    months = rows.merge(pd.DataFrame({"month": ["2025-01-01", "2025-02-01", "2025-03-01"]}), how="cross")
    found = check(months, "--time=month", "--ignore=postcode")
    assert (found["rows"], found["ids"], found["agents"]) == (600, 200, {"bank": ["income"]})
    assert [uses(found)[each] for each in ("month", "ref", "postcode")] == [
        "time",
        "ids",
        "--ignore names it",
    ]


@pytest.mark.parametrize(
    ("header", "cells", "identifies"),
    [
        ("customerLastName", ["Lee", "Wu"], True),
        ("Address Line 1", ["Rose Cottage", "The Mill"], True),
        ("mobile_phone", [7700900123, 7700900456], True),
        ("x", ["12 Elm Street", "7b High Rd"], True),
        ("x", ["GB29 NWBK 6016 1331 9268 19", "DE89370400440532013000"], True),
        ("Date of Birth", ["1980-01-02", "1990-03-04"], False),
        ("product_name", ["Tea", "Jam"], None),
        ("address", [12, 3], None),
        ("email", ["yes", "no"], None),
        ("x", ["2024-01-31", "2024-02-29"], None),
    ],
)
def test_personal_columns_are_told_by_header_or_cells(header, cells, identifies):
    found = personal_data_in(pd.Series(cells, name=header))
    assert (found and found.identifies) == identifies


def test_it_has_no_flag_of_its_own_but_json():
    commands = get_command(app).commands
    flags = [
        {each.opts[0] for each in command.params if each.opts[0].startswith("--")}
        for command in (commands["check"], commands["serve"].commands["agent"])
    ]
    assert flags[0] - flags[1] == {"--json"}


def test_it_runs_in_a_partys_small_install(tmp_path):
    EXPORT.to_csv(tmp_path / "bank.csv", index=False)
    script = "import sys; sys.modules.update(torch=None, sklearn=None, matplotlib=None)\n"
    script += "from wocbots_cli.main import run; run()"
    command = [sys.executable, "-c", script, "check", tmp_path / "bank.csv", "--id=id"]
    assert "left out: all blank" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
