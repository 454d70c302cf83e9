"""The command's entry point: it lists the commands, and turns a user's mistake into one message."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

from typer import Exit, Option, Typer
from typer.core import TyperCommand

from wocbots.data.escaping import printable
from wocbots.errors import WocbotsError, not_installed
from wocbots_cli import certs, spawn
from wocbots_cli.examples import demo, movies
from wocbots_cli.flags.groups import with_flag_groups
from wocbots_cli.games import check as game_check
from wocbots_cli.games import demo as game_demo
from wocbots_cli.games import exports, panel, report, simulate, steering
from wocbots_cli.games import outcomes as game_outcomes
from wocbots_cli.operating import backup, forget, prune, restore, status, up
from wocbots_cli.party import asked, check, leave, rotate_key
from wocbots_cli.records import decisions, monitor, releases
from wocbots_cli.serve import agent, aggregator, arena, games, trainer
from wocbots_cli.serve.hosting import ServiceCommand
from wocbots_cli.training import add, fit, remove, train
from wocbots_cli.verdicts import effects, evaluate, explain, history, outcomes, predict

app = Typer(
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
    """Predict a yes or no, a class or a number from columns that different owners keep to themselves.

    SOURCE is a crowd file, a crowd in PostgreSQL as postgresql://..., or an aggregator as grpc://HOST:PORT. DATA is a
    table in CSV, Excel, Parquet, JSON Lines or SQLite, or - for standard input.

    Results go to standard output, unless a flag names a file. Progress and notes go to standard error. A file is
    written whole or not at all. After a mistake, a command prints one message and exits with a nonzero status.

    Each flag of a `serve` command can also come from the environment, or from a TOML file that --config names. For
    example, --join of `serve agent` is the variable WOCBOTS_AGENT_JOIN, and the key `join` in the file. A flag beats
    the environment, which beats the file. Paths are relative to the current folder.
    """


def _add_commands(
    group: Typer, *commands: Callable[..., None], cls: type[TyperCommand] = TyperCommand
) -> None:
    """Add each function as a command of the same name."""
    for command in commands:
        group.command(command.__name__.rstrip("_").replace("_", "-"), cls=cls)(with_flag_groups(command))


def _group(name: str, summary: str) -> Typer:
    app.add_typer(group := Typer(name=name, help=summary, no_args_is_help=True))
    return group


_add_commands(app, demo.demo, fit.fit, predict.predict, evaluate.evaluate, explain.explain, history.history)
_add_commands(app, effects.effects, outcomes.outcomes, decisions.decisions, monitor.monitor)
_add_commands(app, releases.releases, releases.promote)
_add_commands(app, up.up, status.status, status.health, train.train, train.training, add.add, remove.remove)
_add_commands(app, movies.movies, panel.panel, backup.backup, restore.restore, forget.forget)
_add_commands(app, forget.erasures, prune.prune)
_add_commands(app, check.check, asked.asked, rotate_key.rotate_key, leave.leave)
_serve = _group("serve", "Run one service.")
_add_commands(_serve, agent.agent, arena.arena, aggregator.aggregator, trainer.trainer, cls=ServiceCommand)
_add_commands(_serve, games.bot, games.game, cls=ServiceCommand)
_certs = _group("certs", "Make, renew and revoke the certificates for mutual TLS, and tokens for HTTP.")
_add_commands(_certs, certs.init, certs.request, certs.sign, certs.issue, certs.token, certs.list_)
_add_commands(_certs, certs.revoke, certs.shut_out)
_spawn = _group("spawn", "Start, list and stop agents on a Docker engine.")
_add_commands(_spawn, spawn.start, spawn.list_, spawn.stop)
_game = _group("game", "Forecasting games of people and bots, and their data.")
_add_commands(_game, game_demo.demo, game_check.check, steering.status)
_add_commands(_game, steering.start, steering.pause, steering.resume, steering.end)
_add_commands(
    _game, exports.export, exports.payments, game_outcomes.outcomes, simulate.simulate, report.report
)


def run() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # or gRPC's C core would print our errors again
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning threads crawl where processes share cores
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that clean-up runs
    gc.set_threshold(10_000)  # as in a service; at the default, collections slow the loading of libraries
    atexit.register(gc.freeze)  # or Python would end by searching every loaded library for garbage
    try:
        app(prog_name="wocbots")
    except WocbotsError as error:
        sys.exit(f"Error: {printable(str(error))}")
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {not_installed(str(error.name))}")
    except OSError as error:  # such as a full disk
        sys.exit(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}")
