"""`wocbots prune`."""

from typing import Annotated

from typer import Argument, Option

from wocbots.errors import counted
from wocbots_cli.flags.connection import WholeCrowdConnection, party_state
from wocbots_cli.flags.parameters import Json
from wocbots_cli.output import note, print_json


def prune(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A party's NAME.models, a crowd, or grpc://HOST:PORT.")
    ],
    keep: Annotated[
        int, Option(min=0, metavar="N", help="Spare the newest N of the old versions, to roll back to.")
    ] = 0,
    as_json: Json = False,
    *,
    connection: WholeCrowdConnection,
) -> None:
    """Delete your models of old releases. Their decisions still replay, but those releases can't go live again.

    Each owner prunes its own: a party its model file, and the label holder the models that the crowd itself holds.
    Live models stay. So do those of a crowd's releases that wait to be promoted, and a party's that are newer than all
    of its live ones. Nodes and aggregators may go on serving meanwhile.

    \b
    Examples:
      wocbots prune bureau.models --keep 1
      wocbots prune grpc://127.0.0.1:50051
    """
    from wocbots.store.party.store import delete_old_models

    if state := party_state(source):
        count = delete_old_models(state, keep)
    else:
        with connection.open(source) as crowd:
            count = crowd.prune(keep)
    if as_json:
        print_json({"versions": count})
    else:
        print(f"Deleted the models of {counted(count, 'old training')}.")
    note("Backups are unchanged.")
