"""`wocbots serve game` and `wocbots serve bot`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from wocbots_cli.games.flags import read_settings
from wocbots_cli.serve.hosting import HostingFlags, Listen


def game(
    store: Annotated[Path, Option(metavar="FILE", help="The study file. It is made if need be.")] = Path(
        "study.db"
    ),
    settings: Annotated[
        Path | None,
        Option(metavar="FILE", help="A TOML file; else the study's own settings, or the paper's."),
    ] = None,
    web: Annotated[
        str, Option(metavar="HOST:PORT", help="Where to serve the pages. Anywhere but loopback needs HTTPS.")
    ] = "127.0.0.1:8000",
    listen: Listen = "127.0.0.1:50055",
    password_file: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The researcher's password, unless WOCBOTS_PASSWORD is set; else STORE.password.",
        ),
    ] = None,
    no_login: Annotated[bool, Option("--no-login", help="Ask for no password. Only on loopback.")] = False,
    *,
    hosting: HostingFlags,
) -> None:
    """Host forecasting games: the players' page at /, and the researcher's at /admin.

    A password that you choose needs 12 characters or more. Ten wrong passwords in a minute close the login to that
    address for the rest of the minute. Behind a proxy, everyone shares one address. The proxy must serve the pages at
    the root of a host name, and pass on the Host header.

    Give the service a core of its own, or players' answers may slow down.

    \b
    Example:
      wocbots serve game --store study.db --settings study.toml
    """
    from game_service.main import GameSetup, serve_game

    password_file = None if no_login else password_file or Path(f"{store}.password")
    setup = GameSetup(store, read_settings(settings) if settings else None, hosting.site(web), password_file)
    hosting.run("game", listen, partial(serve_game, setup))


def bot(
    game: Annotated[
        str, Option(metavar="HOST:PORT", help="The game service's gRPC address.")
    ] = "127.0.0.1:50055",
    listen: Listen = "127.0.0.1:50056",
    *,
    hosting: HostingFlags,
) -> None:
    """Play every bot seat of a game service, by the strategy that each team was assigned.

    The bot stores nothing, and may start before or after the game service.

    \b
    Example:
      wocbots serve bot --game 127.0.0.1:50055
    """
    from vae_bot_service.main import serve_bot
    from wocbots.rpc.address import Address

    hosting.run("bot", listen, partial(serve_bot, Address.parse(game)))
