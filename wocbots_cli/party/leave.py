"""`wocbots leave`."""

from wocbots_cli.flags.connection import WholeCrowdConnection
from wocbots_cli.flags.parameters import Aggregator


def leave(aggregator: Aggregator, connection: WholeCrowdConnection) -> None:
    """Take your party out of a crowd, with the party's own certificate. Its nodes then end by themselves.

    Nobody else is retrained, and earlier decisions still replay. A node that is started again joins as a newcomer.

    \b
    Example:
      wocbots leave grpc://lender.example:50051 --certs certs/shop
    """
    with connection.client(aggregator) as client:
        has_left = client.leave()
    if has_left:
        print("Your party has left the crowd. Its nodes will end by themselves.")
    else:
        print(
            "The operator must approve the release without your party. You can stop your nodes at any time."
        )
