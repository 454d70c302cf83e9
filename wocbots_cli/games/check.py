"""`wocbots game check`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, echo

from wocbots_cli.games.flags import read_settings


def check(file: Annotated[Path, Argument(metavar="SETTINGS", help="A study's TOML file.")]) -> None:
    """Check a study's settings, and say how long it can take and what it will cost.

    \b
    Example:
      wocbots game check study.toml
    """
    from wocbots.games.rules.stages import longest_minutes

    settings = read_settings(file)
    team, terms, teams = settings.team, settings.payments, settings.recruiting.teams
    training, lobby = settings.training_rounds, settings.timers.lobby / 60
    cost = team.people * terms.base + sum(terms.bonuses[: team.people])
    summary = {
        "Teams": f"{teams}, of {team.people} people, {team.simulated} simulated and {team.agents} agents",
        "Treatments": ", ".join(settings.bots.treatments) + (" (blind)" if settings.bots.blind else ""),
        "Rounds": f"{training} alone, {settings.all_rounds - training} together",
        "Time": f"up to {longest_minutes(settings)} minutes, after up to {lobby:.3g} in the lobby",
        "Cost": f"{teams * cost:,.2f} {terms.currency} if all finish, before any platform's fee",
    }
    for label, text in summary.items():
        echo(f"{label:<11} {text}")
