"""What the `wocbots certs` commands share."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from wocbots_cli.flags.connection import Connection, asks_a_crowd
from wocbots_cli.flags.parameters import Aggregator

Authority = Annotated[Path, Option("--dir", metavar="DIR", help="The authority's folder.")]
Name = Annotated[str, Argument(metavar="NAME", help="Small letters, digits and hyphens.")]


