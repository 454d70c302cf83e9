"""`wocbots backup`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wocbots_cli.flags.connection import ConnectionFlags, concerns_all_questions


@concerns_all_questions
def backup(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="A crowd file, a party's .models file, or an aggregator as grpc://HOST:PORT.",
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The copy. It must be a new file.")],
    connection: ConnectionFlags,
) -> None:
    """Take a whole, checked copy of a file that may be in use. `wocbots restore` puts a crowd's copy back.

    \b
    Examples:
      wocbots backup grpc://127.0.0.1:50051 --out monday.crowd
      wocbots backup bank.models --out monday.models
    """
    from wocbots.store.sqlite_access.backups import back_up

    if source.startswith("grpc://"):
        with connection.client(source) as client:
            client.backup(out)
    else:
        back_up(Path(source), out)
    print(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB), and checked it.")
