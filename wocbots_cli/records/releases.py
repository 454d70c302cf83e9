"""`wocbots releases`."""

from typing import Annotated

from typer import Option

from wocbots_cli.flags.connection import ConnectionFlags, asks_a_crowd
from wocbots_cli.flags.parameters import Json, SourceArgument
from wocbots_cli.output import print_json


@asks_a_crowd
def releases(
    source: SourceArgument,
    connection: ConnectionFlags,
    in_full: Annotated[bool, Option("--all", help="Give every reweighting a line of its own.")] = False,
    as_json: Json = False,
) -> None:
    """List the releases, oldest first: who changed what and when, and when each went live.

    \b
    Example:
      wocbots releases grpc://127.0.0.1:50051
    """
    from wocbots.reports.records import releases_text

    with connection.open(source) as crowd:
        found = crowd.releases()
    if as_json:
        print_json(found)
    else:
        print(releases_text(found, source, in_full))
