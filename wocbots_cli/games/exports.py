"""`wocbots game export` and `wocbots game payments`."""

from typing import Annotated

from typer import Option

from wocbots.errors import InputError, StateError, did_you_mean
from wocbots_cli.games.flags import CsvOut, StudyFile
from wocbots_cli.output import note


def export(
    store: StudyFile,
    out: CsvOut = None,
    team: Annotated[str | None, Option(metavar="NAME", help="Only this team, such as team-01.")] = None,
    finished: Annotated[bool, Option("--finished", help="Only teams that played to the end.")] = False,
) -> None:
    """Write every forecast as a tidy table, with a row for each team, round and seat.

    `team`, `date` and `treatment` give the team, the day on which it began in UTC, and its kind of bot. `round` counts
    from 1 through both values of `phase`, which are training and interaction. `question` is the text of your own
    question.

    `seat` and `player` say who answered, and `kind` is person, simulated, agent or bot. `shown` is false for a player
    whose displayed place a bot took. `indicator` is what the seat sees, `reading` is its value, and `z_score` is its
    hidden push toward rain.

    `first` and `final` are the forecasts before and after seeing the others. `outcome` is 1 or 0, and `note` says why a
    round has none. `score` is what the round counts toward the seat's score. A cell is blank if it was missed, is
    unknown or does not apply.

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


def payments(
    store: StudyFile,
    out: CsvOut = None,
    bonuses: Annotated[
        bool,
        Option("--bonuses", help="For Prolific's bulk bonus form: all that approving submissions won't pay."),
    ] = False,
    study_id: Annotated[
        str | None, Option(metavar="ID", help="Only those who came from this study on Prolific.")
    ] = None,
) -> None:
    """Write each person's ending, completion code, base fee and bonus.

    There is a row for each person whose part is over. `player` is the Prolific id if there is one, beside `name`,
    `study_id` and `session_id`. Join the export on `team` and `seat`. `ending` says how the part ended, and `code` is
    its completion code.

    `answered` is the share of rounds that were answered, and `rank` orders the `score` among those who compete for
    bonuses. `currency`, `base`, `bonus` and `total` are what is owed. `note` says why a bonus is blank, or that a guest
    took the seat over.

    The list of --bonuses has no header, and includes the pay for waiting and for being inactive. It is refused while a
    bonus awaits an outcome. It leaves out players who have no Prolific id, unless nobody has one.

    \b
    Example:
      wocbots game payments study.db --out payments.csv
    """
    from wocbots.data.writing import text_to, write_csv
    from wocbots.games.exports import payments_table
    from wocbots.games.payment_list import UNSETTLED, bulk_bonuses, is_settled, list_payees, payment_warnings
    from wocbots.games.study_file import read_study

    study = read_study(store)
    payees = list_payees(study)
    if study_id is not None:
        if study_id not in (known := sorted({payee.player.study_id for payee in payees})):
            raise InputError(f'Nobody came from the study "{study_id}". {did_you_mean(study_id, known)}')
        payees = [payee for payee in payees if payee.player.study_id == study_id]
    if bonuses and not is_settled(payees):
        raise StateError(UNSETTLED)
    note(*payment_warnings(study, payees))
    if not bonuses:
        write_csv([payments_table(study, payees)], out)
        return
    bulk = bulk_bonuses(payees)
    note(*bulk.warnings)
    if len(bulk.lists) > 1:
        studies = ", ".join(f'"{each}"' for each in bulk.lists)
        note(f"Prolific takes a list for each of its studies, and these are of {studies}. Use --study-id.")
    with text_to(out) as stream:
        stream.writelines(bulk.lists.values())
