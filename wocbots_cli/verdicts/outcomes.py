"""`wocbots outcomes`."""

from typing import Annotated

from typer import Option

from wocbots.errors import InputError
from wocbots.tables.options import ReadOptions
from wocbots_cli.flags.connection import Connection, asks_a_crowd
from wocbots_cli.flags.parameters import Data, Id, Json, LabelColumn, SourceArgument
from wocbots_cli.flags.reading import reads_tables
from wocbots_cli.output import note, print_json


@reads_tables
@asks_a_crowd
def outcomes(
    source: SourceArgument,
    data: Data,
    connection: Connection,
    reading: ReadOptions,
    target: LabelColumn = None,
    id_column: Id = None,
    recurring: Annotated[
        bool | None,
        Option(
            "--recurring/--correcting",
            help="Whether ids that were decided again, with other cells, are new cases.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Report what really happened to rows that the crowd decided, so that its trust learns.

    An outcome that is reported again counts once, and another label corrects it.

    \b
    Example:
      wocbots outcomes grpc://127.0.0.1:50051 repaid.csv
    """
    from wocbots.reports.terminal import listed, printable
    from wocbots.tables.reading import read_table

    with connection.open(source) as crowd:
        rows = crowd.labelled(read_table(data, reading), target, id_column)
        receipt = crowd.report_outcomes(rows.frame, id_column=id_column, target=target, recurring=recurring)
        seen = crowd.training_rows_in(rows.frame, id_column) if crowd.describe().fingerprinted else 0
    note(
        *rows.notes,
        *[f"Warning: {seen:,} of these are training rows, on which agents look better than they are."]
        * bool(seen),
    )
    unknown = printable(f"{len(receipt.unknown):,} ids have no stored verdict: {listed(receipt.unknown)}")
    if receipt.unknown and not (receipt.new or receipt.repeated or receipt.corrected):
        raise InputError(
            f"{unknown}. An aggregator stores the verdicts that it gives; a file needs the rows' columns too."
        )
    note(*[f"{unknown}. Their outcomes were not kept."] * bool(receipt.unknown))
    note(*(printable(f"{name} is {reason}.") for name, reason in receipt.suspended.items()))
    if as_json:
        print_json(receipt)
    else:
        print(
            f"Outcomes: {receipt.new:,} new, {receipt.corrected:,} corrected, {receipt.repeated:,} known already."
        )
