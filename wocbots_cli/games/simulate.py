"""`wocbots game simulate`"""

import re
from typing import Annotated

from typer import Option, echo

from wocbots.errors import InputError
from wocbots_cli.games.flags import CsvOut


def simulate(
    out: CsvOut = None,
    teams: Annotated[int, Option(min=1, max=1000, help="How many teams play.")] = 30,
    treatments: Annotated[
        str,
        Option(metavar="LIST", help="Assigned to teams in balance: any of vae, random, sources and none."),
    ] = "vae,random",
    groups: Annotated[str, Option(metavar="SIZES", help="How many players see each indicator.")] = "5,3,2",
    training_rounds: Annotated[int, Option(min=0, max=1000, help="Rounds played alone.")] = 110,
    interaction_rounds: Annotated[int, Option(min=1, max=1000, help="Rounds played with the others.")] = 50,
    bots: Annotated[int, Option(min=1, max=100, help="Bots in each team that has any.")] = 1,
    extra_seats: Annotated[bool, Option("--extra-seats", help="Bots take no player's place.")] = False,
    gamma: Annotated[float, Option(min=-10, max=10, help="How far the VAE bot favours small groups.")] = 2.0,
    noise: Annotated[float, Option(min=0, max=1, help="The deviation of players' reporting noise.")] = 0.1,
    missing: Annotated[float, Option(min=0, max=1, help="The share of answers that players miss.")] = 0.0,
    bounded: Annotated[bool, Option("--bounded", help="Players heed only forecasts near their own.")] = False,
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same study.")] = 0,
) -> None:
    """Play a study with simulated teams, and write the table that `game report` reads.

    It tries out a design and its analysis. It says nothing about how people behave.

    The table has the columns of `game export`. Its dates are made up, with six teams to a day. A --gamma of 0 weighs
    the groups equally, and -1 weighs the players equally.

    \b
    Example:
      wocbots game simulate --teams 30 --treatments vae,random --out study.csv
    """
    from wocbots.data.writing import write_csv
    from wocbots.games.simulation import Design, simulate_study

    design = Design(
        teams=teams,
        treatments=tuple(name.strip().lower() for name in treatments.split(",")),
        group_sizes=_group_sizes(groups),
        training_rounds=training_rounds,
        interaction_rounds=interaction_rounds,
        bots=bots,
        extra_seats=extra_seats,
        gamma=gamma,
        noise=noise,
        missing=missing,
        bounded=bounded,
    )
    study = simulate_study(design, seed)
    for team, reason in study.collapsed.items():
        echo(f"{team} played without a bot. {reason}", err=True)
    write_csv([study.records.round(4).astype({"outcome": int})], out)
    if out:
        echo(f"Wrote {len(study.records):,} rows. Next: wocbots game report {out}", err=True)


def _group_sizes(text: str) -> tuple[int, ...]:
    sizes = [size.strip() for size in re.split("[,/]", text)]
    if not all(re.fullmatch("[1-9][0-9]?", size) for size in sizes):
        raise InputError(f'--groups takes sizes from 1 to 99, such as 5,3,2, not "{text}".')
    return tuple(map(int, sizes))
