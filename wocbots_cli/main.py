"""The command's entry point: it lists the commands, and turns a user's mistake into one message."""

import os
import signal
import sys
from typing import Annotated

from typer import Exit, Option, Typer

from wocbots.errors import WocbotsError
from wocbots_cli.examples.demo import demo
from wocbots_cli.examples.movies import movies
from wocbots_cli.games.group import game as games
from wocbots_cli.games.panel import panel
from wocbots_cli.operating.certs import certs
from wocbots_cli.operating.health import health
from wocbots_cli.operating.spawn import spawn
from wocbots_cli.operating.status import status
from wocbots_cli.operating.up import up
from wocbots_cli.serve.agent import agent
from wocbots_cli.serve.aggregator import aggregator
from wocbots_cli.serve.arena import arena
from wocbots_cli.serve.bot import bot
from wocbots_cli.serve.game import game
from wocbots_cli.serve.settings import ServiceCommand
from wocbots_cli.serve.trainer import trainer
from wocbots_cli.training.add import add
from wocbots_cli.training.fit import fit
from wocbots_cli.training.remove import remove
from wocbots_cli.training.train import train
from wocbots_cli.verdicts.evaluate import evaluate
from wocbots_cli.verdicts.explain import explain
from wocbots_cli.verdicts.history import history
from wocbots_cli.verdicts.outcomes import outcomes
from wocbots_cli.verdicts.predict import predict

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
