"""The command's entry point: it lists the commands, and turns a user's mistake into one message."""

import os
import signal
import sys
from typing import Annotated

from typer import Exit, Option, Typer

from wocbots.errors import WocbotsError
from wocbots_cli.add import add
from wocbots_cli.certs import certs
from wocbots_cli.demo import demo
from wocbots_cli.evaluate import evaluate
from wocbots_cli.explain import explain
from wocbots_cli.fit import fit
from wocbots_cli.game import game as games
from wocbots_cli.health import health
from wocbots_cli.history import history
from wocbots_cli.movies import movies
from wocbots_cli.outcomes import outcomes
from wocbots_cli.panel import panel
from wocbots_cli.predict import predict
from wocbots_cli.remove import remove
from wocbots_cli.serve_agent import agent
from wocbots_cli.serve_aggregator import aggregator
from wocbots_cli.serve_arena import arena
from wocbots_cli.serve_bot import bot
from wocbots_cli.serve_game import game
from wocbots_cli.serve_trainer import trainer
from wocbots_cli.service_settings import ServiceCommand
from wocbots_cli.spawn import spawn
from wocbots_cli.status import status
from wocbots_cli.train import train
from wocbots_cli.up import up

app = Typer(
    help="A crowd of small agents makes one yes/no prediction from columns that different owners keep.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"wocbots {version('wocbots')}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


for command in (
    demo,
    fit,
    predict,
    evaluate,
    explain,
    history,
    outcomes,
    up,
    status,
    health,
    train,
    add,
    remove,
    movies,
    panel,
):
    app.command()(command)
serve = Typer(name="serve", help="Run one service.", no_args_is_help=True)
for service in (agent, arena, aggregator, trainer, bot, game):
    serve.command(cls=ServiceCommand)(service)
for group in (serve, certs, spawn, games):
    app.add_typer(group)


def run() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its C core would print its own account of our errors
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning threads crawl where processes share cores
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that clean-up runs
    try:
        app(prog_name="wocbots")
    except WocbotsError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:  # such as a full disk
        sys.exit(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}")
