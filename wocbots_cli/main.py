"""The command's entry point: it lists the commands, and turns a user's mistake into one message."""

import os
import sys

from typer import Typer

from wocbots.errors import WocbotsError
from wocbots_cli.game import game as games
from wocbots_cli.serve_arena import arena
from wocbots_cli.serve_bot import bot
from wocbots_cli.serve_game import game

app = Typer(
    help="A crowd of small agents makes one yes/no prediction from columns that different owners keep.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
serve = Typer(help="Run one service.", no_args_is_help=True)
for command in (arena, bot, game):
    serve.command()(command)
app.add_typer(serve, name="serve")
app.add_typer(games)


def run() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its C core would print its own account of our errors
    try:
        app(prog_name="wocbots")
    except WocbotsError as error:
        sys.exit(f"Error: {error}")
