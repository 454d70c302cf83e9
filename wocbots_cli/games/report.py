"""`wocbots game report`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from wocbots.tables.options import AUTOMATIC, ReadOptions
from wocbots_cli.flags.reading import reads_tables
from wocbots_cli.output import note_page, require_other_file

if TYPE_CHECKING:
    import pandas as pd


@reads_tables
def report(
    records: Annotated[
        Path, Argument(help="A study file, or the table from `game export` or `game simulate`.")
    ],
    reading: ReadOptions,
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("game-report.html"),
    control: Annotated[
        str | None,
        Option(metavar="NAME", help="The treatment to compare the others with; else random, or none."),
    ] = None,
    team: Annotated[str | None, Option(metavar="NAME", help="The team to look at closely.")] = None,
    gamma: Annotated[
        float | None,
        Option(min=-10, max=10, help="Places the paper's bot on that team's chart; else the study's, or 2."),
    ] = None,
) -> None:
    """Write a study's measures, models, tests and charts as one HTML page.

    \b
    Example:
      wocbots game report study.csv --out study.html
    """
    require_other_file(out, records)
    write_report(records, out, reading, team=team, control=control, gamma=gamma)
    note_page(out)


def write_report(records: Path, out: Path, reading: ReadOptions = AUTOMATIC, **choices: Any) -> None:
    """`choices` are those of `game_report`, or None for its default."""
    table, gamma = _read(records, reading)
    choices = {"gamma": gamma} | {name: each for name, each in choices.items() if each is not None}

    # Torch and statsmodels take seconds to load, so a bad file is refused first.
    from wocbots.games.reports.study import game_report
    from wocbots.tables.writing import whole_file

    with whole_file(out) as draft:
        draft.write_text(game_report(table, **choices), encoding="utf-8")


def _read(path: Path, reading: ReadOptions) -> tuple["pd.DataFrame", float]:
    """The records, and the gamma that they were played with, as far as the file says."""
    from wocbots.games.bots.strategies import GAMMA
    from wocbots.games.exports import records_table
    from wocbots.games.parsing import parse_records
    from wocbots.games.study_file import is_study_file, read_study
    from wocbots.tables.reading import read_table

    if not is_study_file(path):
        return parse_records(read_table(path, reading)), GAMMA
    study = read_study(path)
    return records_table(study, study.games.values()), study.settings.bots.gamma
