"""`wocbots game payments`"""

from typing import Annotated

from typer import Option, echo

from wocbots.errors import StateError
from wocbots_cli.games.flags import CsvOut, StudyFile

UNSETTLED = "Some bonuses depend on outcomes that are unknown. Enter them with `wocbots game outcomes`."


def payments(
    store: StudyFile,
    out: CsvOut = None,
    bonuses: Annotated[bool, Option("--bonuses", help="Only the id and bonus of those who won one.")] = False,
) -> None:
    """Write each person's ending, completion code, base fee and bonus.

    \b
    Example:
      wocbots game payments study.db --out payments.csv
    """
    from wocbots.games.exports import payments_table
    from wocbots.games.study_file import read_study
    from wocbots.tables.writing import write_csv

    study = read_study(store)
    table = payments_table(study)
    if playing := [game.name for game in study.games.values() if not game.is_over]:
        echo(f"Left out, since they are still playing: {', '.join(playing)}.", err=True)
    if table["bonus"].isna().any():
        if bonuses:
            raise StateError(UNSETTLED)
        echo(UNSETTLED, err=True)
    write_csv([table.loc[table["bonus"] != "0.00", ["player", "bonus"]] if bonuses else table], out)
