"""`wocbots game report`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wocbots.data.read.options import AUTOMATIC, ReadOptions
from wocbots_cli.flags.reading import Reading
from wocbots_cli.output import check_output, note_page, print_json

if TYPE_CHECKING:
    from wocbots.games.reports.findings import Findings

PAGE = Path("game-report.html")


def report(
    records: Annotated[
        Path, Argument(help="A study file, or the table from `game export` or `game simulate`.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE", help=f"The page to write; else {PAGE}, or none with --json.")
    ] = None,
    control: Annotated[
        str | None,
        Option(metavar="NAME", help="The treatment to compare the others with; else random, or none."),
    ] = None,
    team: Annotated[str | None, Option(metavar="NAME", help="The team on which the report opens.")] = None,
    gamma: Annotated[
        float | None,
        Option(min=-10, max=10, help="Places the paper's bot on that team's chart; else the study's, or 2."),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print the conclusion, forecasts, scores, models and tests.")
    ] = False,
    *,
    reading: Reading,
) -> None:
    """Write a study's conclusion, forecasts, models and charts as one HTML page.

    A table needs every column of `game export` but `score` and `note`. Where teams or outcomes are lacking, the report
    gives what it can, and says why the rest is absent.

    --json prints one object, with null for what is unknown. `conclusion` says whether each bot helped, and `effects`
    has the figures behind it. `team_results`, `scores` and `questions` describe each team, each seat and each of your
    own questions. `comparison` has the means, models and tests, and is null while no team counts.

    \b
    Example:
      wocbots game report study.csv --out study.html
    """
    page = out or (None if as_json else PAGE)
    check_output(page, records, as_json=as_json)
    findings = write_report(records, page, reading, control, team, gamma)
    if page:
        note_page(page)
    if as_json:
        from wocbots.games.reports.study_json import findings_json

        print_json(findings_json(findings, team))


def write_report(
    path: Path,
    page: Path | None,
    reading: ReadOptions = AUTOMATIC,
    control: str | None = None,
    team: str | None = None,
    gamma: float | None = None,
) -> "Findings":
    """Analyse a study file or a table of records, and write the page if one is named."""
    from wocbots.data.read.reading import read_table
    from wocbots.data.writing import whole_file
    from wocbots.games.bots.strategies import GAMMA
    from wocbots.games.exports import records_table
    from wocbots.games.parsing import parse_records
    from wocbots.games.study_file import is_study_file, read_study

    if is_study_file(path):
        study = read_study(path)
        records = records_table(study, study.games.values())
        teams = [game.name for game in study.games.values()]  # with those that have not answered yet
        usual_gamma, planned_rounds = study.settings.bots.gamma, study.settings.all_rounds
    else:
        records = parse_records(read_table(path, reading))
        teams, usual_gamma, planned_rounds = records["team"].unique().tolist(), GAMMA, 0

    # Statsmodels takes seconds to load, so a bad file is refused first.
    from wocbots.games.reports.findings import require_known, study_findings
    from wocbots.games.reports.study import game_report

    require_known("team", team, teams)
    findings = study_findings(records, control, planned_rounds)
    if page:
        html = game_report(findings, team=team, gamma=usual_gamma if gamma is None else gamma)
        with whole_file(page) as draft:
            draft.write_text(html, encoding="utf-8")
    return findings
