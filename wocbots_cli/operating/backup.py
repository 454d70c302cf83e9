"""`wocbots backup`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wocbots_cli.flags.connection import WholeCrowdConnection


def backup(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="A crowd file, a party's .models file, either as postgresql://..., or an aggregator as grpc://HOST:PORT.",
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The copy. It must be a new file.")],
    connection: WholeCrowdConnection,
) -> None:
    """Take a whole, checked copy of a crowd or a party's state, which may be in use.

    The copy is always a file. `wocbots restore` puts it back, as a file or into PostgreSQL.

    The copy has every decision that was acknowledged before it began, and only its owner can read it. An aggregator
    needs room on its own disk for a copy, and --timeout does not apply. A crowd's backup holds no party's models.

    \b
    Examples:
      wocbots backup grpc://127.0.0.1:50051 --out monday.crowd
      wocbots backup postgresql://wocbots@db/loans --out monday.crowd
      wocbots backup bank.models --out monday.models
    """
    from wocbots.store.backups import back_up
    from wocbots.store.location import locate

    if source.startswith("grpc://"):
        with connection.client(source) as client:
            client.backup(out)
    else:
        back_up(locate(source), out)
    print(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB), and checked it.")
