"""`wocbots outcomes`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots.data.escaping import printable
from wocbots.errors import InputError
from wocbots_cli.flags.connection import Connection
from wocbots_cli.flags.parameters import Data, Id, Json, LabelColumn, SourceArgument
from wocbots_cli.flags.reading import Reading
from wocbots_cli.output import note, print_result

if TYPE_CHECKING:
    from wocbots.crowd.answers import Receipt


def outcomes(
    source: SourceArgument,
    data: Data,
    target: LabelColumn = None,
    id_column: Id = None,
    decision: Annotated[
        str | None,
        Option(metavar="COL", help="The column of decisions' numbers, as `predict` wrote them."),
    ] = None,
    recurring: Annotated[
        bool | None,
        Option(
            "--recurring/--correcting",
            help="Whether ids that were decided again, with other cells, are new cases.",
        ),
    ] = None,
    as_json: Json = False,
    *,
    connection: Connection,
    reading: Reading,
) -> None:
    """Report what really happened to rows that the crowd decided, so that it can adjust the agents' weights.

    The table needs ids and labels, and the exposure if the crowd was trained with one. A crowd file stores no verdicts
    when it predicts, so for a file the table needs the agents' columns too.

    An outcome goes to the decision that --decision names. Otherwise it goes to the decision on its id that was asked as
    of the row's date, if the crowd was trained with --time, or else to the latest decision on its id. An unknown
    number, or a number that belongs to another id, refuses the report. A table is sent in parts of 100,000 rows, and
    the parts before a refusal stay.

    An outcome that is reported again counts once, and another label corrects it. To add a later claim to a policy,
    report the new total. If an id has an outcome and has since been decided with other cells, say with --recurring or
    --correcting whether its next outcome is a new case.

    \b
    Example:
      wocbots outcomes grpc://127.0.0.1:50051 repaid.csv
    """
    from wocbots.data.headers import match_column
    from wocbots.data.read.reading import read_table
    from wocbots.reports.terminal import listed

    with connection.open(source) as crowd:
        rows = crowd.labelled(read_table(data, reading), target, id_column)
        receipt = crowd.report_outcomes(
            rows.frame, id_column=id_column, target=target, recurring=recurring, decision_column=decision
        )
        seen = crowd.training_rows_in(rows.frame, id_column) if crowd.describe().fingerprinted else 0
        dated = (column := crowd.as_of_column()) and match_column(rows.frame, column.name)
    note(*rows.notes)
    if seen:
        note(f"Warning: {seen:,} of these are training rows, on which agents look better than they are.")
    if receipt.unknown:
        when = f' as of their "{dated}"' if dated else ""
        unknown = printable(
            f"{len(receipt.unknown):,} ids have no stored verdict{when}: {listed(receipt.unknown)}"
        )
        if not (receipt.new or receipt.repeated or receipt.corrected):
            raise InputError(
                f"{unknown}. An aggregator stores the verdicts that it gives; a file needs the rows' columns too."
            )
        note(f"{unknown}. Their outcomes were not kept.")
    _note_receipt(receipt)
    print_result(receipt, partial(_text, source=source), as_json)


def _note_receipt(receipt: "Receipt") -> None:
    if receipt.several:
        note(
            f"{receipt.several:,} {'id has' if receipt.several == 1 else 'ids have'} several decisions, and each "
            "outcome went to the latest. To name the decisions, give --decision COL."
        )
    if receipt.resumed:
        note(
            f"Warning: release {receipt.release} builds on release {receipt.resumed}, which had been rolled back or "
            "held, so that one's outcomes now count. To undo a wrong report, report the right labels."
        )
    where = f"In release {receipt.release}, " if receipt.release and not receipt.live else ""
    for name, reason in receipt.suspended.items():
        note(f"{where}{name} is {reason}.")
    if receipt.held:
        note(f"Warning: {receipt.held}")


def _text(receipt: "Receipt", source: str) -> str:
    from wocbots.reports.terminal import release_text

    counts = (
        f"Outcomes: {receipt.new:,} new, {receipt.corrected:,} corrected, {receipt.repeated:,} known already."
    )
    if not receipt.release:
        return counts
    return f"{counts}\nThey reweighted the crowd. {release_text(receipt.release, receipt.live, source)}"
