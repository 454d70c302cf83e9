"""`wocbots evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots.tables.options import ReadOptions
from wocbots_cli.flags.connection import Connection, asks_a_crowd
from wocbots_cli.flags.parameters import Data, Id, Json, LabelColumn, SourceArgument, Threshold, Without
from wocbots_cli.flags.reading import reads_tables
from wocbots_cli.output import (
    is_printed,
    note,
    note_page,
    print_json,
    progress,
    require_one_result,
    require_other_file,
)
from wocbots_cli.verdicts.warnings import VerdictWarnings

if TYPE_CHECKING:
    from wocbots.client.base import CrowdSource
    from wocbots.reports.evaluation import Evaluation


@reads_tables
@asks_a_crowd
def evaluate(
    source: SourceArgument,
    data: Data,
    connection: Connection,
    reading: ReadOptions,
    target: LabelColumn = None,
    id_column: Id = None,
    without: Without = None,
    threshold: Threshold = 0.5,
    as_json: Json = False,
    report: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write a page of curves, with each agent's trust and worth."),
    ] = None,
) -> None:
    """Score a crowd on rows whose labels are known. Its trust is not changed.

    \b
    Example:
      wocbots evaluate loans.crowd last-month.csv --report scores.html
    """
    from wocbots.reports import evaluation
    from wocbots.reports.terminal import levels_text, scores_text
    from wocbots.tables.reading import read_table

    require_one_result(report, as_json)
    require_other_file(report, source, data)
    with connection.open(source) as crowd:
        rows = crowd.labelled(read_table(data, reading), target, id_column)
        result = evaluation.evaluate(crowd, rows, without or (), threshold)
        seen = crowd.training_rows_in(rows.frame, id_column)
        warnings = _warnings(result, seen)
        note(*warnings)
        if report:
            _write_report(crowd, result, warnings, report)
    if as_json:
        print_json({"scores": result.scores, "levels": result.levels, "training_rows": seen})
    elif not is_printed(report):
        print(
            f"Scores on {result.scores.rows:,} rows:\n{scores_text(result.scores)}\n\n{levels_text(result.levels)}"
        )


def _warnings(result: "Evaluation", seen: int) -> list[str]:
    warnings = VerdictWarnings()
    warnings.count(result.verdicts)
    flattered = (
        f"Warning: the crowd was trained on {seen:,} of these rows, so the scores flatter it. Use other rows."
    )
    return [*result.rows.notes, *warnings.lines(), *[flattered] * bool(seen)]


def _write_report(crowd: "CrowdSource", result: "Evaluation", warnings: list[str], path: Path) -> None:
    from wocbots.reports.ablation import ablate
    from wocbots.reports.evaluation_page import evaluation_page
    from wocbots.reports.terminal import printable
    from wocbots.tables.writing import whole_file

    with whole_file(path) as draft, progress() as show:
        ablation = ablate(crowd, result, lambda doing: show(printable(doing)))
        draft.write_text(evaluation_page(result, ablation, warnings), encoding="utf-8")
    note_page(path)
