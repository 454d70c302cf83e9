"""`wocbots remove`."""

from typing import Annotated

from typer import Argument

from wocbots.data.escaping import printable
from wocbots_cli.flags.connection import Connection
from wocbots_cli.flags.parameters import SourceArgument


def remove(
    source: SourceArgument,
    name: Annotated[str, Argument(metavar="AGENT|PARTY", help="Whom to take out.")],
    connection: Connection,
) -> None:
    """Take an agent or a party out of a crowd. Nobody else is retrained.

    A party leaves every question, since one node serves them all.

    \b
    Example:
      wocbots remove grpc://127.0.0.1:50051 shop
    """
    from wocbots.reports.terminal import release_text

    with connection.open(source) as crowd:
        removal = crowd.remove(name)
    names = printable(", ".join(removal.agents))
    print(f"Removed {names}." if removal.live else f"Made a release without {names}.")
    for question, release in sorted(removal.releases.items(), key=lambda each: each[1]):
        which = f"{printable(question)}: " if len(removal.releases) > 1 else ""
        print(which + release_text(release, removal.live, source))
