"""`wocbots game status`, `start`, `pause`, `resume` and `end`. They use the study's file, so need no password."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from wocbots.errors import InputError, StateError, UnreachableError, did_you_mean
from wocbots_cli.games.flags import StudyFile

if TYPE_CHECKING:
    from wocbots.games.rules.steering import Command, GameAction, Reply
    from wocbots.games.study_file import GameStore

REPLY_SECONDS = 30
POLL_SECONDS = 0.05

Teams = Annotated[
    list[str] | None, Argument(metavar="[TEAM]...", help="Such as team-01.", show_default=False)
]
AllTeams = Annotated[bool, Option("--all", help="Every team whose game this would change.")]


def status(store: StudyFile) -> None:
    """List a study's teams, and how far each has come. The service may be running or not.

    \b
    Example:
      wocbots game status study.db
    """
    from wocbots.games.study_file import read_study

    study = read_study(store)
    echo(f"Teams begun: {len(study.games)} of {study.teams}. In the lobby: {len(study.waiting)}.")
    for game in study.games.values():
        echo(f"{game.name}  {game.status:<8}  round {game.step.round} of {study.settings.all_rounds}")


def start(
    store: StudyFile,
    release: Annotated[
        bool, Option("--release", help="If this is the last team, release those who would be left waiting.")
    ] = False,
) -> None:
    """Start a game with whoever is in the lobby. The service must be running.

    If the team is the last, and others would be left waiting, the command refuses unless you give --release.

    \b
    Example:
      wocbots game start study.db
    """
    from wocbots.games.rules.steering import Command
    from wocbots.games.study_file import STUDY_FILE, is_served

    STUDY_FILE.version_of(store)
    if not is_served(store):
        raise StateError(f"No service is running on {store}. Start one with `wocbots serve game`.")
    _steer(store, [Command("start_and_release" if release else "start")])


def pause(store: StudyFile, teams: Teams = None, all_teams: AllTeams = False) -> None:
    """Stop the clock of some games. The service may be running or not.

    \b
    Example:
      wocbots game pause study.db --all
    """
    _steer_teams(store, "pause", teams, all_teams)


def resume(store: StudyFile, teams: Teams = None, all_teams: AllTeams = False) -> None:
    """Go on with paused games. The open stage gets its whole time again.

    \b
    Example:
      wocbots game resume study.db team-01
    """
    _steer_teams(store, "resume", teams, all_teams)


def end(store: StudyFile, teams: Teams = None, all_teams: AllTeams = False) -> None:
    """End games for good. Their players get the ending `stopped`, and are paid.

    \b
    Example:
      wocbots game end study.db team-01
    """
    _steer_teams(store, "end", teams, all_teams)


def _steer_teams(path: Path, action: "GameAction", teams: list[str] | None, all_teams: bool) -> None:
    from wocbots.games.rules.steering import STATUS_AFTER, Command
    from wocbots.games.study_file import read_study

    if bool(teams) == all_teams:
        raise InputError("Either name the teams or give --all. `wocbots game status` lists them.")
    games, status = {game.name: game for game in read_study(path).games.values()}, STATUS_AFTER[action]
    chosen = teams or [name for name, game in games.items() if not game.is_over and game.status != status]
    if not chosen:
        raise StateError(f"There is no game to {action}.")
    for name in chosen:
        if name not in games:
            raise InputError(f'{path} has no team "{name}". {did_you_mean(name, games)}')
        games[name].require_change_to(status)
    _steer(path, [Command(action, games[name].number) for name in dict.fromkeys(chosen)])


def _steer(path: Path, commands: list["Command"]) -> None:
    """Carry out the commands through the service if one is running, or else directly."""
    from wocbots.games.study_file import hosting_study, is_served, opened_study

    if is_served(path):
        with opened_study(path) as store:
            _print_replies(_ask_service(store, command) for command in commands)
    else:
        from game_service.controller import StudyController

        with hosting_study(path, None) as store:
            _print_replies(map(StudyController(store).obey, commands))


def _print_replies(replies: Iterable["Reply"]) -> None:
    """Report refusals last, so that a game that has just finished keeps no other command from being tried."""
    refusals = []
    for reply in replies:
        if reply.done:
            echo(reply.text)
        else:
            refusals.append(reply.text)
    if refusals:
        raise StateError(" ".join(refusals))


def _ask_service(store: "GameStore", command: "Command") -> "Reply":
    command_id, deadline = store.leave_command(command), time.monotonic() + REPLY_SECONDS
    try:
        while not (reply := store.reply_to(command_id)):
            if time.monotonic() > deadline:
                raise UnreachableError(
                    "The game service did not reply. See `wocbots game status`, and its log."
                )
            time.sleep(POLL_SECONDS)
        return reply
    finally:
        store.drop_commands(command_id)
