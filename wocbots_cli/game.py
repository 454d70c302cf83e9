"""The `wocbots game` commands."""

from typer import Typer

from wocbots_cli.game_check import check
from wocbots_cli.game_demo import demo
from wocbots_cli.game_export import export
from wocbots_cli.game_outcomes import outcomes
from wocbots_cli.game_payments import payments
from wocbots_cli.game_report import report
from wocbots_cli.game_simulate import simulate

game = Typer(name="game", help="Forecasting games of people and bots, and their data.", no_args_is_help=True)
for command in (demo, check, export, payments, outcomes, simulate, report):
    game.command()(command)
