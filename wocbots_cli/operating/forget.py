"""`wocbots forget` and `wocbots erasures`."""

from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wocbots.data.escaping import printable
from wocbots.errors import InputError, StateError, counted
from wocbots_cli.flags.connection import WholeCrowdConnection, party_state
from wocbots_cli.flags.parameters import Json, Row, SourceArgument
from wocbots_cli.flags.reading import Reading
from wocbots_cli.output import note, print_json, print_result

if TYPE_CHECKING:
    from wocbots.store.location import Location


def forget(
    source: SourceArgument,
    ids: Annotated[list[str], Argument(metavar="ID...", help="The ids of the rows to forget.")],
    data: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Your own table, with these ids' rows. Category names that only they have leave the crowd's models.",
        ),
    ] = None,
    as_json: Json = False,
    *,
    connection: WholeCrowdConnection,
    reading: Reading,
) -> None:
    """Erase ids, with their decisions and outcomes, from a crowd and from its parties. It can't be undone.

    It gives a receipt, which `wocbots erasures` shows again. A party that is away is told when it returns. A party
    erases the ids from its log, and from its models every category name that nobody else in its table has. Later
    trainings leave the ids out. SOURCE may also be a party's own model file.

    PostgreSQL can't be made to overwrite its bytes: they stay in its free space and its log until they are reused.

    \b
    Examples:
      wocbots forget grpc://127.0.0.1:50051 C-1042 C-2077
      wocbots forget loans.crowd C-1042 --data loans.csv
      wocbots forget bureau.models C-1042
    """
    from wocbots.data.read.reading import read_table
    from wocbots.reports.erasures import receipt_text
    from wocbots.store.location import locate

    if state := party_state(source):
        if data:
            raise InputError("--data is for a crowd. A party's names are checked against its last good copy.")
        _forget_at_party(state, ids, as_json)
        return
    with connection.open(source) as crowd:
        reads_categories = False
        with suppress(StateError):  # as when no release is live
            reads_categories = any(each.kind == "category" for each in crowd.describe().columns)
        forgotten = crowd.forget(*ids, data=read_table(data, reading) if data else None)
    if as_json:
        print_json(forgotten)
    else:
        print(f"Removed {forgotten.summary}.")
        for each in forgotten.unknown:
            print(f'Nothing was held on "{each}".')
        if forgotten.receipt:
            print(receipt_text(forgotten.receipt, source))
    note("Fitted weights, backups, exports and the parties' own files are unchanged.")
    if reads_categories and not data:
        note(
            "The crowd's own models keep their category names. Give --data to erase any that only these ids had."
        )
    if source.startswith("grpc://") or not isinstance(locate(source), Path):
        note(
            "If the crowd is in PostgreSQL, the old bytes stay in its free space and its log until they are reused."
        )


def erasures(
    source: SourceArgument, row: Row = None, as_json: Json = False, *, connection: WholeCrowdConnection
) -> None:
    """List the receipts of `forget`, oldest first, with the parties that have confirmed each and those awaited.

    \b
    Examples:
      wocbots erasures grpc://127.0.0.1:50051
      wocbots erasures grpc://127.0.0.1:50051 --row C-1042 --json
    """
    from wocbots.reports.erasures import receipts_text

    with connection.open(source) as crowd:
        found = crowd.erasures(row)
    print_result(found, receipts_text, as_json)


def _forget_at_party(path: "Location", ids: list[str], as_json: bool) -> None:
    from wocbots.crowd.explain.notes import listed
    from wocbots.data.ids.canonical import read_named_ids
    from wocbots.party.data.last_good_copy import LastGoodCopy
    from wocbots.party.erasure import erase_at_rest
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
