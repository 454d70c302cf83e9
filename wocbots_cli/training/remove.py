"""`wocbots remove`."""

from typing import Annotated

from typer import Argument

from wocbots_cli.flags.connection import Connection, asks_a_crowd
from wocbots_cli.flags.parameters import SourceArgument


@asks_a_crowd
def remove(
    source: SourceArgument,
    name: Annotated[str, Argument(metavar="AGENT|PARTY", help="Whom to take out.")],
    connection: Connection,
) -> None:
    """Take an agent or a party out of a crowd. Nobody else is retrained.

    \b
    Example:
      wocbots remove grpc://127.0.0.1:50051 shop
    """
    with connection.open(source) as crowd:
        print(f"Removed {', '.join(crowd.remove(name))}.")
