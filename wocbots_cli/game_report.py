"""`wocbots game report`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from wocbots.errors import InputError
from wocbots.tables.options import ReadOptions
from wocbots_cli.reading import reads_tables


@reads_tables
def report(
    records: Annotated[Path, Argument(help="The table from `game export` or `game simulate`.")],
    reading: ReadOptions,
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("game-report.html"),
    control: Annotated[
        str | None,
        Option(metavar="NAME", help="The treatment to compare the others with; else random, or none."),
    ] = None,
    team: Annotated[str | None, Option(metavar="NAME", help="The team to look at closely.")] = None,
    gamma: Annotated[
        float, Option(min=-10, max=10, help="Places the paper's bot on that team's chart.")
    ] = 2.0,
) -> None:
    """Write a study's measures, models, tests and charts as one HTML page.

    \b
    Example:
      wocbots game report study.csv --out study.html
    """
    from wocbots.hybrid.parsing import parse_records
    from wocbots.tables.reading import read_table
    from wocbots.tables.writing import whole_file

    if out.resolve() == records.resolve():
        raise InputError(f"The report would replace {records}. Pass another name to --out.")
    table = parse_records(read_table(records, reading))

    from wocbots.reports.game_report import (
        game_report,
    )  # torch and statsmodels take seconds: a bad file first

    with whole_file(out) as draft:
        draft.write_text(game_report(table, team=team, control=control, gamma=gamma), encoding="utf-8")
    echo(f"Wrote {out}. Open it in a browser.", err=True)
