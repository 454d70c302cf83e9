"""`wocbots certs shut-out`."""

from typing import Annotated

from typer import Option

from wocbots_cli.flags.connection import ConnectionFlags, asks_a_crowd
from wocbots_cli.flags.parameters import Aggregator, BundleName


@asks_a_crowd
def shut_out(
    aggregator: Aggregator,
    name: BundleName,
    connection: ConnectionFlags,
    lift: Annotated[bool, Option("--lift", help="Let the name in again.")] = False,
) -> None:
    """Have an aggregator refuse every certificate of one name, from now on.

    \b
    Example:
      wocbots certs shut-out grpc://10.0.0.5:50051 bureau --certs certs/operator
    """
    with connection.client(aggregator) as client:
        print(f"Shut out: {', '.join(client.shut_out(name, lift=lift)) or 'nobody'}.")
