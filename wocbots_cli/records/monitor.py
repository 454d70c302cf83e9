"""`wocbots monitor`."""

from functools import partial
from typing import Annotated

from typer import Option

from wocbots_cli.flags.connection import Connection
from wocbots_cli.flags.parameters import Json, SourceArgument
from wocbots_cli.output import print_result


def monitor(
    source: SourceArgument,
    since: Annotated[
        str | None, Option(metavar="MONTH", help="The first month to show, such as 2030-01.")
    ] = None,
    until: Annotated[str | None, Option(metavar="MONTH", help="The last month to show.")] = None,
    as_json: Json = False,
    *,
    connection: Connection,
) -> None:
    """Show how the stored decisions have turned out, month by month, and warn of what has gone wrong.

    Each month has its volume, the spread of its predictions, its absences, its calibration and the task's main score,
    with 95% intervals. Those last two are provisional until 95% of the month's cases have an outcome.

    A decision belongs to the month that it was asked as of, or else to the month in which it was made.

    \b
    Examples:
      wocbots monitor grpc://127.0.0.1:50051
      wocbots monitor loans.crowd --since 2030-01 --json
    """
    from wocbots.reports.monitor.tables import monitor_text

    with connection.open(source) as crowd:
        report = crowd.monitor(since=since, until=until)
    print_result(report, partial(monitor_text, narrowed=bool(since or until)), as_json)
