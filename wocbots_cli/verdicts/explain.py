"""`wocbots explain`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wocbots.errors import InputError
from wocbots_cli.flags.connection import Connection
from wocbots_cli.flags.parameters import Id, Json, Reasons, Release, SourceArgument, Threshold, Without
from wocbots_cli.flags.reading import Reading
from wocbots_cli.output import check_output, is_printed, note, print_json, write_page

if TYPE_CHECKING:
    import pandas as pd


def explain(
    source: SourceArgument,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="The table. Without one, a stored decision is replayed.")
    ] = None,
    row: Annotated[
        str | None,
        Option(
            metavar="ID", help="The row's id or, where there are no ids, its number.  [default: the first]"
        ),
    ] = None,
    decision: Annotated[int | None, Option(metavar="D", help="Replay the decision with this number.")] = None,
    id_column: Id = None,
    without: Without = None,
    threshold: Threshold = None,
    reasons: Reasons = 0,
    release: Release = None,
    as_json: Json = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page, with a replay of what the agents said.")
    ] = None,
    *,
    connection: Connection,
    reading: Reading,
) -> None:
    """Say why one row gets its verdict: each agent's opinions, changes of mind and share.

    With DATA, the row is put to the crowd now, as a what-if. Without, a stored decision is replayed as it
    was made: the one with that --decision number, or the latest on the id of --row.

    The page holds ids, labels, column names and opinions, but no cell that an agent reads. Under TLS, a client needs
    the grant `explain`, and can replay by number only the decisions that it asked for.

    \b
    Examples:
      wocbots explain loans.crowd applicants.csv --row 1042 --html why.html
      wocbots explain grpc://127.0.0.1:50051 --decision 73
    """
    from wocbots.crowd.limits import checked_number
    from wocbots.data.read.reading import read_table
    from wocbots.reports.explanation.page import explanation_page
    from wocbots.reports.explanation.text import explanation_text
    from wocbots.reports.terminal import command

    check_output(html, source, data or source, as_json=as_json)
    what_if = bool(without or reasons) or (threshold, release) != (None, None)
    _require_one_subject(data, row, decision, what_if)
    with connection.open(source) as crowd:
        if data:
            asked = 0 if release is None else checked_number(release, "release")
            chosen = _choose(read_table(data, reading), row, id_column or crowd.describe((), asked).id_column)
            explanation = crowd.explain(
                chosen,
                without=without or (),
                id_column=id_column,
                threshold=threshold,
                reasons=reasons,
                release=release,
            )
            explanation = replace(explanation, id=explanation.id or row or "1")
        else:
            explanation = crowd.explain(row, decision=decision)
        has_several = explanation.other_decisions and len(crowd.status().questions) > 1
    if html:
        write_page(html, lambda: explanation_page(explanation))
    if as_json:
        print_json(explanation)
    elif not is_printed(html):
        print(explanation_text(explanation))
        if explanation.other_decisions:
            question = [f"--question={explanation.question}"] if has_several else []
            listing = command("decisions", source, f"--row={explanation.id}", *question)
            note("", f"For this id's other decisions, run {listing}.")


def _require_one_subject(data: Path | None, row: str | None, decision: int | None, what_if: bool) -> None:
    if decision is not None and (data or row is not None):
        raise InputError("--decision says which decision to replay, so it takes no table and no --row.")
    if not (data or row) and decision is None:
        raise InputError("Give a table, or else --decision with a number, or --row with a decided id.")
    if what_if and not data:
        raise InputError(
            "A stored decision is replayed as it was made. "
            "Give a table for --without, --threshold, --reasons or --release."
        )


def _choose(frame: "pd.DataFrame", row: str | None, id_column: str) -> "pd.DataFrame":
    from wocbots.data.headers import match_column, source_of
    from wocbots.data.ids.canonical import read_id, read_ids

    has_ids = bool(id_column and match_column(frame, id_column))
    names = read_ids(frame, id_column) if has_ids else [str(number) for number in range(1, len(frame) + 1)]
    if row is None:
        return frame.iloc[:1]
    if (count := names.count(row := read_id(row))) > 1:
        raise InputError(
            f'{source_of(frame)} has {count} rows called "{row}". Put the one to explain in a table of its own, '
            "or leave the table out to replay the id's latest decision."
        )
    if not count:
        takes = f'a value of "{id_column}"' if has_ids else f"a number from 1 to {len(names):,}"
        raise InputError(f'{source_of(frame)} has no rows called "{row}". --row takes {takes}.')
    return frame.iloc[[names.index(row)]]
