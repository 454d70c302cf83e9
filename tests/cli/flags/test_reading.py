from pathlib import Path
from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from wocbots.data.read.options import ReadOptions
from wocbots_cli.flags.groups import with_flag_groups
from wocbots_cli.flags.reading import Reading


def invoke(*arguments):
    app, calls = typer.Typer(), []

    @app.command()
    @with_flag_groups
    def fit(data: Path, reading: Reading, seed: Annotated[int, typer.Option()] = 0):
        calls.append((data, reading, seed))

    return CliRunner().invoke(app, arguments), calls


def test_the_flags_arrive_as_one_value_beside_the_commands_own():
    flags = "--delimiter tab --encoding cp1250 --no-header --table loans --decimal , --month-first --seed 3"
    _, calls = invoke("a.csv", *flags.split())
    assert calls == [(Path("a.csv"), ReadOptions("\t", "cp1250", False, "loans", ",", False), 3)]


def test_with_no_flags_everything_is_worked_out_from_the_file():
    assert invoke("a.csv")[1] == [(Path("a.csv"), ReadOptions(), 0)]


@pytest.mark.parametrize("flag", ["--delimiter", "--decimal"])
def test_a_wrong_value_is_refused_by_the_flags_name(flag):
    result, calls = invoke("a.csv", flag, "dot")
    assert str(result.exception).startswith(f"{flag} takes")
    assert not calls
