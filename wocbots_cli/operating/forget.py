"""`wocbots forget`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from wocbots.errors import counted
from wocbots_cli.flags.connection import ConnectionFlags, concerns_all_questions
from wocbots_cli.flags.parameters import Json, SourceArgument
from wocbots_cli.output import note, print_json

if TYPE_CHECKING:
    from wocbots.store.location import Location


@concerns_all_questions
def forget(
    source: SourceArgument,
    ids: Annotated[list[str], Argument(metavar="ID...", help="The ids of the rows to forget.")],
    connection: ConnectionFlags,
    as_json: Json = False,
) -> None:
    """Remove ids, with their decisions and outcomes, from a crowd file and from its bytes. It can't be undone.

    PostgreSQL can't be made to overwrite its bytes: they stay in its free space and its log until they are reused.

    From a party's model file, it removes their tags and their entries in the log of what was asked.

    \b
    Examples:
      wocbots forget grpc://127.0.0.1:50051 C-1042 C-2077
      wocbots forget bureau.models C-1042
    """
    from wocbots.store.location import locate
    from wocbots.store.party.store import is_model_file

    location = None if source.startswith("grpc://") else locate(source)
    if location and is_model_file(location):
        _forget_at_party(location, ids, as_json)
        return
    with connection.open(source) as crowd:
        forgotten = crowd.forget(*ids)
    if as_json:
        print_json(forgotten)
    else:
        print(f"Removed {forgotten.summary}.")
        for each in forgotten.unknown:
            print(f'Nothing was held on "{each}".')
    note("Fitted weights, backups, exports and the parties' own files are unchanged.")
    if not isinstance(location, Path):
        note(
            "If the crowd is in PostgreSQL, the old bytes stay in its free space and its log until they are reused."
        )


def _forget_at_party(path: "Location", ids: list[str], as_json: bool) -> None:
    from wocbots.crowd.explain.notes import listed
    from wocbots.data.ids.canonical import read_named_ids
    from wocbots.party.data.last_good_copy import LastGoodCopy
    from wocbots.party.erasure import erase_at_rest
    from wocbots.reports.terminal import printable
    from wocbots.store.party.store import PartyStore

    copy = LastGoodCopy(path)
    with closing(PartyStore(path)) as store:
        erased, still_held = erase_at_rest(store, copy, read_named_ids(ids))
    if as_json:
        print_json(erased._asdict() | {"in_last_good_copy": still_held})
    else:
        mentions = counted(erased.askings, "mention")
        print(f"Removed {counted(erased.tags, 'tag')}, and {mentions} in the log of what was asked.")
        if erased.models:
            print(f"Took the category names that nobody else has out of {counted(erased.models, 'model')}.")
    note("Fitted weights and backups are unchanged. An id that is still in the party's data is tagged again.")
    if still_held:
        note(
            printable(f"{copy.place.name} still holds the cells of {listed(still_held)}. ")
            + "Delete their rows from the party's data: they leave that copy when the node accepts the refresh."
        )
