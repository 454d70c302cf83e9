"""`wocbots forget`."""

from typing import Annotated

from typer import Argument

from wocbots_cli.flags.connection import ConnectionFlags, asks_a_crowd
from wocbots_cli.flags.parameters import Json, SourceArgument
from wocbots_cli.output import note, print_json


@asks_a_crowd
def forget(
    source: SourceArgument,
    ids: Annotated[list[str], Argument(metavar="ID...", help="The ids of the rows to forget.")],
    connection: ConnectionFlags,
    as_json: Json = False,
) -> None:
    """Remove ids, with their decisions and outcomes, from a crowd file and from its bytes. It can't be undone.

    \b
    Example:
      wocbots forget grpc://127.0.0.1:50051 C-1042 C-2077
    """
    with connection.open(source) as crowd:
        forgotten = crowd.forget(*ids)
    if as_json:
        print_json(forgotten)
    else:
        print(f"Removed {forgotten.summary}.")
        for each in forgotten.unknown:
            print(f'Nothing was held on "{each}".')
    note("Fitted weights, backups, exports and the parties' own files are unchanged.")
