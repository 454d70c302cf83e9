"""`wocbots predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots_cli.flags.connection import Connection
from wocbots_cli.flags.parameters import Data, Id, Json, Reasons, Release, SourceArgument, Threshold, Without
from wocbots_cli.flags.reading import Reading
from wocbots_cli.output import check_output, note

if TYPE_CHECKING:
    import pandas as pd

ROWS_AT_A_TIME = 50_000


def predict(
    source: SourceArgument,
    data: Data,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the verdicts here, and not to standard output.")
    ] = None,
    id_column: Id = None,
    without: Without = None,
    threshold: Threshold = None,
    reasons: Reasons = 0,
    what_if: Annotated[bool, Option("--what-if", help="Store no decisions.")] = False,
    release: Release = None,
    request_id: Annotated[
        str | None,
        Option(metavar="TEXT", help="A name for this run, which makes the run safe to repeat."),
    ] = None,
    as_json: Json = False,
    *,
    connection: Connection,
    reading: Reading,
) -> None:
    """Write a verdict for each row of a table, as CSV or JSON Lines.

    The verdicts keep the table's order. Each begins with the row's id as you wrote it, or with `row`, which counts from
    1. `prediction` is one of your labels or a number, and is blank if there is no verdict. `absent` names each agent
    that gave no opinion, and says why.

    A label comes with `probability` and `confidence`. For yes or no, the probability is that of the positive label;
    under paper rules it is that label's share of the votes. Several classes each get a column `probability_CLASS`. A
    number comes with `lower` and `upper`, which are the ends of its 90% interval.

    An aggregator stores each verdict as a decision, and adds the columns `decision` and `release`. It stores nothing
    with --what-if, --without or --release. Predicting from a crowd file stores nothing either.

    If the crowd was trained with --time and the table has that column, parties answer as of each row's date. Where a
    party has dated rows, a client needs the grant `explain` for that.

    A run that repeats a --request-id gets the same decisions again, even after a crash or a promotion. It is refused if
    its rows, its threshold or its number of reasons differ, or if one of its ids has been forgotten.

    \b
    Example:
      wocbots predict loans.crowd applicants.csv --reasons 3 --out verdicts.csv
    """
    from wocbots.client.frames import Options
    from wocbots.data.read.reading import read_batches, read_table
    from wocbots.data.writing import write_csv, write_json_lines

    check_output(out, source, data)
    notes: list[str] = []

    def noting(part: "pd.DataFrame") -> "pd.DataFrame":
        notes[:] = part.attrs["notes"]
        return part

    with connection.open(source) as crowd:
        # Parties see which ids come together, so they must not be asked about one stretch of the file at a time.
        has_parties = crowd.describe(*Options(without or (), release=release).subject).needs_ids
        frames = [read_table(data, reading)] if has_parties else read_batches(data, reading, ROWS_AT_A_TIME)
        verdicts = crowd.predict_batches(
            frames,
            without=without or (),
            id_column=id_column,
            threshold=threshold,
            reasons=reasons,
            what_if=what_if,
            release=release,
            request_id=request_id,
        )
        write = write_json_lines if as_json else write_csv
        write(map(noting, verdicts), out)
    note(*notes)
