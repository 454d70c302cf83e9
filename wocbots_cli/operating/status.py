"""`wocbots status`."""

from wocbots_cli.flags.connection import ConnectionFlags, asks_a_crowd
from wocbots_cli.flags.parameters import Json, SourceArgument
from wocbots_cli.output import print_json


@asks_a_crowd
def status(
    connection: ConnectionFlags, source: SourceArgument = "grpc://127.0.0.1:50051", as_json: Json = False
) -> None:
    """Say which release is live, who is present and who is awaited, with each agent's trust and record.

    \b
    Example:
      wocbots status grpc://127.0.0.1:50051
    """
    from wocbots.reports.terminal import status_text

    with connection.open(source) as crowd:
        now = crowd.status()
    if as_json:
        print_json(now)
    else:
        print(status_text(now, source))
