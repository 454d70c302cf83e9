"""The command's entry point: it lists the commands, and turns a user's mistake into one message."""

import os
import signal
import sys
from types import ModuleType
from typing import Annotated

from typer import Exit, Option, Typer
from typer.core import TyperCommand

from wocbots.data.printable import printable
from wocbots.errors import WocbotsError
from wocbots_cli.certs import init, issue, request, revoke, shut_out, sign
from wocbots_cli.certs import list_ as certs_list
from wocbots_cli.examples import demo, movies
from wocbots_cli.games import check, end, export, panel, pause, payments, report, resume, simulate
from wocbots_cli.games import demo as game_demo
from wocbots_cli.games import outcomes as game_outcomes
from wocbots_cli.games import start as game_start
from wocbots_cli.games import status as game_status
from wocbots_cli.operating import backup, forget, health, restore, status, up
from wocbots_cli.party import asked, rotate_key
from wocbots_cli.records import decisions, promote, releases
from wocbots_cli.serve import agent, aggregator, arena, bot, game, trainer
from wocbots_cli.serve.settings import ServiceCommand
from wocbots_cli.spawn import list_, start, stop
from wocbots_cli.training import add, fit, remove, train, training
from wocbots_cli.verdicts import evaluate, explain, history, outcomes, predict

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


def _add_commands(group: Typer, *modules: ModuleType, cls: type[TyperCommand] = TyperCommand) -> None:
    """Each module holds one command: the function of the same name."""
    for module in modules:
        name = module.__name__.rpartition(".")[2]
        group.command(name.rstrip("_").replace("_", "-"), cls=cls)(getattr(module, name))


def _group(name: str, summary: str) -> Typer:
    app.add_typer(group := Typer(name=name, help=summary, no_args_is_help=True))
    return group


_add_commands(app, demo, fit, predict, evaluate, explain, history, outcomes)
_add_commands(app, decisions, releases, promote)
_add_commands(app, up, status, health, train, training, add, remove, movies, panel)
_add_commands(app, backup, restore, forget, asked, rotate_key)
_serve = _group("serve", "Run one service.")
_add_commands(_serve, agent, arena, aggregator, trainer, bot, game, cls=ServiceCommand)
_certs = _group("certs", "Make, renew and revoke the certificates for mutual TLS.")
_add_commands(_certs, init, request, sign, issue, certs_list, revoke, shut_out)
_spawn = _group("spawn", "Start, list and stop agents on a Docker engine.")
_add_commands(_spawn, start, list_, stop)
_game = _group("game", "Forecasting games of people and bots, and their data.")
_add_commands(_game, game_demo, check, game_status, game_start, pause, resume, end)
_add_commands(_game, export, payments, game_outcomes, simulate, report)


def run() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its C core would print its own account of our errors
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning threads crawl where processes share cores
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that clean-up runs
    try:
        app(prog_name="wocbots")
    except WocbotsError as error:
        sys.exit(f"Error: {printable(str(error))}")
    except OSError as error:  # such as a full disk
        sys.exit(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}")
