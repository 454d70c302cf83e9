"""`wocbots evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots_cli.flags.connection import Connection
from wocbots_cli.flags.parameters import (
    Data,
    Id,
    Json,
    LabelColumn,
    SourceArgument,
    Threshold,
    Weight,
    Without,
)
from wocbots_cli.flags.reading import Reading
from wocbots_cli.output import check_output, is_printed, note, print_json, progress, write_page

if TYPE_CHECKING:
    from wocbots.client.base import CrowdSource
    from wocbots.reports.evaluation.findings import Findings


def evaluate(
    source: SourceArgument,
    data: Data,
    target: LabelColumn = None,
    id_column: Id = None,
    weight: Weight = None,
    without: Without = None,
    threshold: Threshold = None,
    release: Annotated[
        int | None, Option(metavar="N", help="Score this release, and compare it with the live one.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COL",
            help="Also score each value or month of this column, and give its selection rate and error rates "
            "as ratios to the largest group's. May be repeated.",
        ),
    ] = None,
    as_json: Json = False,
    report: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write a page, with curves and each agent's trust and worth."),
    ] = None,
    *,
    connection: Connection,
    reading: Reading,
) -> None:
    """Score a crowd on rows whose labels are known. Nothing is stored, and its trust is not changed.

    Every interval is at 95%. Rows with the same id, or in the same group of training's --group, count as one piece of
    evidence. A row with no verdict is scored as the base rate, and never counts as right. If the crowd was trained with
    --time or --exposure, the table needs that column.

    With --by, a star marks a group whose predictions and labels differ by more than chance explains. Past 40 groups,
    months become years, numbers become five bands, and the rarest values share one group.

    With --release, both releases must predict the same labels. The conclusion rests on the log loss for yes or no, on
    the accuracy under paper rules, and otherwise on D². Its intervals don't allow for picking the best of many
    candidates on the same rows.

    \b
    Examples:
      wocbots evaluate loans.crowd last-month.csv --by sex --by region --report scores.html
      wocbots evaluate grpc://127.0.0.1:50051 last-month.csv --release 2
    """
    from wocbots.data.read.reading import read_table
    from wocbots.reports.evaluation.findings import evaluation_text, find

    check_output(report, source, data, as_json=as_json)
    with connection.open(source) as crowd:
        releases = _releases_to_score(crowd, release)
        rows = crowd.labelled(read_table(data, reading), target, id_column, releases[0])
        rows = rows.sampled_by(None, None, weight)
        findings = find(crowd, rows, releases, id_column, without or (), threshold, by or ())
        note(*findings.warnings)
        if report:
            write_page(report, lambda: _page(crowd, findings))
    if as_json:
        print_json(findings.as_json())
    elif not is_printed(report):
        print(evaluation_text(findings))


def _releases_to_score(crowd: "CrowdSource", release: int | None) -> list[int]:
    """Return the releases to score, by number, so that a promotion during the run changes nothing."""
    from wocbots.crowd.limits import checked_number
    from wocbots.reports.evaluation.comparison import require_same_question

    now = crowd.status(0 if release is None else checked_number(release, "release"))
    live = next((each.release for each in now.questions if each.name == now.question), 0)
    if release is None:
        return [live]
    if release == live or not live:
        reason = "That release is the live one" if live else "No release is live"
        note(f"{reason}, so none is compared with it.")
        return [release]
    require_same_question(crowd, release, live)
    return [release, live]


def _page(crowd: "CrowdSource", findings: "Findings") -> str:
    from wocbots.reports.evaluation.ablation import ablate
    from wocbots.reports.evaluation.page import evaluation_page

    with progress() as show:
        return evaluation_page(findings, ablate(crowd, findings.result, show))
