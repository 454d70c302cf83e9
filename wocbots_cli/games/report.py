"""`wocbots game report`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wocbots.data.read.options import AUTOMATIC, ReadOptions
from wocbots_cli.flags.reading import reads_tables
from wocbots_cli.output import note_page, print_json, require_one_result, require_other_file, write_page

if TYPE_CHECKING:
    import pandas as pd

PAGE = Path("game-report.html")


@reads_tables
def report(
    records: Annotated[
        Path, Argument(help="A study file, or the table from `game export` or `game simulate`.")
    ],
    reading: ReadOptions,
    out: Annotated[
        Path | None, Option(metavar="FILE", help=f"The page to write; else {PAGE}, or none with --json.")
    ] = None,
    control: Annotated[
        str | None,
        Option(metavar="NAME", help="The treatment to compare the others with; else random, or none."),
    ] = None,
    team: Annotated[str | None, Option(metavar="NAME", help="The team to look at closely.")] = None,
    gamma: Annotated[
        float | None,
        Option(min=-10, max=10, help="Places the paper's bot on that team's chart; else the study's, or 2."),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print every seat's scores, and the models and tests.")
    ] = False,
) -> None:
    """Write a study's measures, models, tests and charts as one HTML page.

    \b
    Example:
      wocbots game report study.csv --out study.html
    """
    page = out or (None if as_json else PAGE)
    require_one_result(page, as_json)
    require_other_file(page, records)
    table, played_gamma = _read(records, reading)

    # Statsmodels takes seconds to load, so a bad file is refused first.
    from wocbots.games.reports.findings import require_known, study_findings
    from wocbots.games.reports.study import game_report
    from wocbots.games.reports.study_json import findings_json

    require_known("team", team, table)
    findings = study_findings(table, control)
    if page:
        write_page(page, game_report(findings, team=team, gamma=played_gamma if gamma is None else gamma))
        note_page(page)
    if as_json:
        print_json(findings_json(findings, team))


def write_report(records: Path, out: Path) -> None:
    from wocbots.games.reports.findings import study_findings
    from wocbots.games.reports.study import game_report

    table, gamma = _read(records, AUTOMATIC)
    write_page(out, game_report(study_findings(table), gamma=gamma))


def _read(path: Path, reading: ReadOptions) -> tuple["pd.DataFrame", float]:
    """Return the records and the gamma that they were played with. A table has no gamma, so it gets the default."""
    from wocbots.data.read.reading import read_table
    from wocbots.games.bots.strategies import GAMMA
    from wocbots.games.exports import records_table
    from wocbots.games.parsing import parse_records
    from wocbots.games.study_file import is_study_file, read_study

    if not is_study_file(path):
        return parse_records(read_table(path, reading)), GAMMA
    study = read_study(path)
    return records_table(study, study.games.values()), study.settings.bots.gamma
