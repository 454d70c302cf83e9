"""`wocbots game export`"""

from typing import Annotated

from typer import Option

from wocbots.errors import InputError, StateError, did_you_mean
from wocbots_cli.games.flags import CsvOut, StudyFile


def export(
    store: StudyFile,
    out: CsvOut = None,
    team: Annotated[str | None, Option(metavar="NAME", help="Only this team, such as team-01.")] = None,
    finished: Annotated[bool, Option("--finished", help="Only teams that played to the end.")] = False,
) -> None:
    """Write every forecast as a tidy table, with a row for each team, round and seat.

    \b
    Example:
      wocbots game export study.db --out study.csv
    """
    from wocbots.data.writing import write_csv
    from wocbots.games.exports import records_table
    from wocbots.games.study_file import read_study

    study = read_study(store)
    games = {game.name: game for game in study.games.values() if game.status == "finished" or not finished}
    if team is not None and team not in games:
        raise InputError(f'{store} has no team "{team}". {did_you_mean(team, games)}')
    records = records_table(study, [games[team]] if team else games.values())
    if records.empty:
        missing = "game has finished" if finished else "round has been played"
        raise StateError(f"There is nothing to export: no {missing}.")
    write_csv([records.astype({"outcome": "Int64"})], out)
