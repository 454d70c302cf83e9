"""`wocbots explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wocbots.errors import InputError
from wocbots.tables.options import ReadOptions
from wocbots_cli.flags.connection import Connection, asks_a_crowd
from wocbots_cli.flags.parameters import Id, Json, SourceArgument, Without
from wocbots_cli.flags.reading import reads_tables
from wocbots_cli.output import is_printed, note_page, print_json, require_one_result, require_other_file

if TYPE_CHECKING:
    import pandas as pd

    from wocbots.crowd.explanation import Explanation


@reads_tables
@asks_a_crowd
def explain(
    source: SourceArgument,
    connection: Connection,
    reading: ReadOptions,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="The table. Without one, a stored verdict is replayed.")
    ] = None,
    row: Annotated[
        str | None,
        Option(
            metavar="ID", help="The row's id or, where there are no ids, its number.  [default: the first]"
        ),
    ] = None,
    id_column: Id = None,
    without: Without = None,
    as_json: Json = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page, with a replay of the arena.")
    ] = None,
) -> None:
    """Say why one row gets its verdict: first opinions, meetings, changes of mind and shares.

    \b
    Example:
      wocbots explain loans.crowd applicants.csv --row 1042 --html why.html
    """
    from dataclasses import replace

    from wocbots.reports.terminal import explanation_text
    from wocbots.tables.reading import read_table

    require_one_result(html, as_json)
    require_other_file(html, source, data or source)
    with connection.open(source) as crowd:
        if data:
            chosen = _choose(read_table(data, reading), row, id_column or crowd.describe().id_column)
            explanation = crowd.explain(chosen, without=without or (), id_column=id_column)
            explanation = replace(explanation, id=explanation.id or row or "1")
        elif row and not without:
            explanation = crowd.explain(row)
        else:
            raise InputError("Give a table, or else just --row with the id of a stored verdict.")
    if html:
        _write_page(explanation, html)
    if as_json:
        print_json(explanation)
    elif not is_printed(html):
        print(explanation_text(explanation))


def _write_page(explanation: "Explanation", path: Path) -> None:
    from wocbots.reports.explanation_page import explanation_page
    from wocbots.tables.writing import whole_file

    with whole_file(path) as draft:
        draft.write_text(explanation_page(explanation), encoding="utf-8")
    note_page(path)


def _choose(frame: "pd.DataFrame", row: str | None, id_column: str) -> "pd.DataFrame":
    from wocbots.tables.headers import match_column, source_of
    from wocbots.tables.ids import read_ids

    has_ids = bool(id_column and match_column(frame, id_column))
    names = read_ids(frame, id_column) if has_ids else [str(number) for number in range(1, len(frame) + 1)]
    if row is None:
        return frame.iloc[:1]
    if names.count(row) != 1:
        how = (
            f'--row takes a value of "{id_column}"'
            if has_ids
            else f"--row takes a number from 1 to {len(names):,}"
        )
        raise InputError(
            f'{source_of(frame)} has {names.count(row) or "no"} rows called "{row}". {how} that one row has.'
        )
    return frame.iloc[[names.index(row)]]
