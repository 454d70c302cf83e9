"""`wocbots training`."""

from typing import Annotated

from typer import Option

from wocbots_cli.flags.connection import ConnectionFlags, asks_a_crowd
from wocbots_cli.flags.parameters import Aggregator, Json
from wocbots_cli.output import note
from wocbots_cli.training.output import show_report, watching


@asks_a_crowd
def training(
    aggregator: Aggregator,
    connection: ConnectionFlags,
    cancel: Annotated[bool, Option("--cancel", help="Stop it. The crowd stays as it was.")] = False,
    as_json: Json = False,
) -> None:
    """Watch the aggregator's latest training until it ends, and print its report.

    \b
    Example:
      wocbots training grpc://127.0.0.1:50051
    """
    with connection.client(aggregator) as client:
        if cancel:
            client.cancel_training()
            note("The training was cancelled, and the crowd is as it was.")
            return
        with watching(aggregator) as doing:
            report = client.watch_training(progress=doing)
    show_report(report, aggregator, as_json)
