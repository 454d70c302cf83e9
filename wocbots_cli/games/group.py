"""The `wocbots game` commands."""

from typer import Typer

from wocbots_cli.games.check import check
from wocbots_cli.games.demo import demo
from wocbots_cli.games.export import export
from wocbots_cli.games.outcomes import outcomes
from wocbots_cli.games.payments import payments
from wocbots_cli.games.report import report
from wocbots_cli.games.simulate import simulate

game = Typer(name="game", help="Forecasting games of people and bots, and their data.", no_args_is_help=True)
for command in (demo, check, export, payments, outcomes, simulate, report):
    game.command()(command)
