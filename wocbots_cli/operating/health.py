"""`wocbots health`."""

from typing import Annotated

from typer import Argument

from wocbots.errors import StateError
from wocbots_cli.flags.parameters import Certs

TIMEOUT_SECONDS = 10


def health(
    service: Annotated[str, Argument(metavar="HOST:PORT", help="Any of the services.")], certs: Certs = None
) -> None:
    """Succeed if a service is serving. It is for a container's health check, so --certs is the service's own.

    \b
    Example:
      wocbots health 127.0.0.1:50051 --certs certs/aggregator
    """
    import grpc

    from wocbots.rpc.address import Address
    from wocbots.rpc.health import is_serving, open_own_channel
    from wocbots.rpc.statuses import error_of
    from wocbots.rpc.tls import load_bundle

    address = Address.parse(service)
    with open_own_channel(address, load_bundle(certs)) as channel:
        try:
            if not is_serving(channel, TIMEOUT_SECONDS):
                raise StateError(f"The service at {address} is stopping.")
        except grpc.RpcError as failure:
            raise error_of(failure, "service", address) from None
    print(f"The service at {address} is serving.")
