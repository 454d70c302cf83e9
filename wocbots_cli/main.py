"""The command's entry point: it lists the commands and turns a user's mistake into one message."""

import sys

import typer

from wocbots.errors import WocbotsError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def run() -> None:
    try:
        app()
    except WocbotsError as error:
        sys.exit(f"Error: {error}")
