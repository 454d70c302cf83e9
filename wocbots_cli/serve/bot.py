"""`wocbots serve bot`."""

from functools import partial
from typing import Annotated

from typer import Option

from wocbots_cli.serve.hosting import Hosting, Listen, hosts_a_service


@hosts_a_service
def bot(
    hosting: Hosting,
    game: Annotated[
        str, Option(metavar="HOST:PORT", help="The game service's gRPC address.")
    ] = "127.0.0.1:50055",
    listen: Listen = "127.0.0.1:50056",
) -> None:
    """Play every bot seat of a game service, by the strategy that each team was assigned.

    \b
    Example:
      wocbots serve bot --game 127.0.0.1:50055
    """
    from vae_bot_service.main import serve_bot
    from wocbots.rpc.address import Address

    hosting.run("bot", listen, partial(serve_bot, Address.parse(game)))
