"""`wocbots predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots.data.read.options import ReadOptions
from wocbots_cli.flags.connection import ConnectionFlags, asks_a_crowd
from wocbots_cli.flags.parameters import Data, Id, Json, Reasons, Release, SourceArgument, Threshold, Without
from wocbots_cli.flags.reading import reads_tables
from wocbots_cli.output import note, require_other_file

if TYPE_CHECKING:
    import pandas as pd

ROWS_AT_A_TIME = 50_000


@reads_tables
@asks_a_crowd
def predict(
    source: SourceArgument,
    data: Data,
    connection: ConnectionFlags,
    reading: ReadOptions,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the verdicts here, and not to standard output.")
    ] = None,
    id_column: Id = None,
    without: Without = None,
    threshold: Threshold = None,
    reasons: Reasons = 0,
    what_if: Annotated[bool, Option("--what-if", help="Store nothing: these are not decisions.")] = False,
    release: Release = None,
    request_id: Annotated[
        str | None,
        Option(
            metavar="TEXT", help="Your name for this run. Run again with it, it makes no second decisions."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a verdict for each row of a table, as CSV or JSON Lines.

    An aggregator stores each as a decision, and adds its number and its release.

    \b
    Example:
      wocbots predict loans.crowd applicants.csv --reasons 3 --out verdicts.csv
    """
    from wocbots.client.frames import Options
    from wocbots.data.read.reading import read_batches, read_table
    from wocbots.data.writing import write_csv, write_json_lines

    require_other_file(out, source, data)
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
