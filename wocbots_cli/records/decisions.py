"""`wocbots decisions`."""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots_cli.flags.connection import Connection
from wocbots_cli.flags.parameters import Json, Row, Since, SourceArgument, Until
from wocbots_cli.output import check_output, is_printed, note

if TYPE_CHECKING:
    from wocbots.crowd.answers import Decision

ROWS_SHOWN = 20
ROWS_AT_A_TIME = 2000  # each row may be a round of its own, and a page must arrive within the timeout


def decisions(
    source: SourceArgument,
    row: Row = None,
    since: Since = None,
    until: Until = None,
    last: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help=f"Just the newest N.  [default: {ROWS_SHOWN}; all, with --out or --json]",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write them here, as CSV unless --json is given.")
    ] = None,
    as_json: Json = False,
    *,
    connection: Connection,
) -> None:
    """List the stored decisions, newest first: when, for whom, by which release, and with what outcome.

    CSV and JSON have what `predict` gave, with the `threshold` and the `reasons`. `decided_at` is the time in UTC, and
    `as_of` is the date that the request gave the row. `caller` is the name on the caller's certificate or token.
    `outcome` is the label that was reported, and `round` is the round's id in the services' logs. `target` names the
    predicted column, and `quantity` says whether `probability` is a probability or a share of the votes.

    A predicted number is in `value`. A CSV file has the columns for numbers or for classes only if one of its first
    2,000 decisions needs them. A decision holds no cell. Under TLS, only an operator may list decisions.

    \b
    Examples:
      wocbots decisions grpc://127.0.0.1:50051 --row 1042
      wocbots decisions loans.crowd --since 2030-01-01 --until 2030-01-31 --out january.csv
    """
    from wocbots.reports.records import decisions_text

    check_output(out, source)
    most = min(last or (sys.maxsize if out or as_json else ROWS_SHOWN), sys.maxsize)
    with connection.open(source) as crowd:
        page = min(most, ROWS_AT_A_TIME)
        found = islice(crowd.find_decisions(row, since=since, until=until, page=page), most)
        if out or as_json:
            (_write_json if as_json else _write_csv)(found, out)
        else:
            shown = list(found)
            total = crowd.count_decisions(row, since=since, until=until) if len(shown) == most else len(shown)
            labels = crowd.describe().labels if shown else None
            print(decisions_text(shown, total - len(shown), bool(row or since or until), labels))
    if out and not is_printed(out):
        note(f"Wrote {out}.")


def _write_csv(found: "Iterator[Decision]", out: Path | None) -> None:
    from wocbots.client.records import decisions_frames
    from wocbots.data.writing import write_csv

    write_csv(decisions_frames(found, ROWS_AT_A_TIME), out)


def _write_json(found: "Iterator[Decision]", out: Path | None) -> None:
    """Write the decisions as one JSON list, without holding them all in memory."""
    from wocbots.data.writing import text_to

    with text_to(out) as stream:
        count = 0
        for count, decision in enumerate(found, 1):
            stream.write(f"{'[' if count == 1 else ','}\n{json.dumps(vars(decision))}")
        stream.write("\n]\n" if count else "[]\n")
