"""`wocbots evaluate`."""

from dataclasses import replace

from wocbots.tables.options import ReadOptions
from wocbots_cli.flags import Data, Id, Json, LabelColumn, Source, Threshold, Without
from wocbots_cli.output import note, print_json
from wocbots_cli.reading import reads_tables
from wocbots_cli.sources import Connection, Remarks, asks_a_crowd

MOSTLY = 0.2  # a few rows may match training rows by chance


@reads_tables
@asks_a_crowd
def evaluate(
    source: Source,
    data: Data,
    connection: Connection,
    reading: ReadOptions,
    target: LabelColumn = None,
    id_column: Id = None,
    without: Without = None,
    threshold: Threshold = 0.5,
    as_json: Json = False,
) -> None:
    """Score a crowd on rows whose labels are known. Its trust is not changed.

    \b
    Example:
      wocbots evaluate loans.crowd last-month.csv --without income
    """
    from wocbots import evaluation
    from wocbots.reports.terminal import levels_text, scores_text
    from wocbots.tables.labelled import rows_labelled_as
    from wocbots.tables.reading import read_table

    with connection.open(source) as crowd:
        labels = crowd.describe().labels
        rows = rows_labelled_as(
            read_table(data, reading), replace(labels, target=target or labels.target), id_column
        )
        result = evaluation.evaluate(crowd, rows, without or (), threshold)
        seen = crowd.training_rows_in(rows.frame, id_column)
    remarks = Remarks()
    remarks.count(result.verdicts)
    note(*rows.notes, *remarks.lines())
    if seen > MOSTLY * result.scores.rows:
        note(
            f"Warning: the crowd was trained on {seen:,} of these rows, so the scores flatter it. Use other rows."
        )
    if as_json:
        print_json({"scores": result.scores, "levels": result.levels, "training_rows": seen})
    else:
        print(
            f"Scores on {result.scores.rows:,} rows:\n{scores_text(result.scores)}\n\n{levels_text(result.levels)}"
        )
