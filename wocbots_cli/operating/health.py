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
    from grpc_health.v1 import health_pb2, health_pb2_grpc

    from wocbots.rpc.address import Address
    from wocbots.rpc.channels import open_channel
    from wocbots.rpc.statuses import error_of
    from wocbots.rpc.tls import load_bundle

    address, bundle = Address.parse(service), load_bundle(certs)
    with open_channel(address, bundle, bundle.identity.host if bundle else "") as channel:
        try:
            check = health_pb2_grpc.HealthStub(channel).Check
            answer = check(health_pb2.HealthCheckRequest(), timeout=TIMEOUT_SECONDS)
        except grpc.RpcError as failure:
            raise error_of(failure, "service", address) from None
    if answer.status != answer.SERVING:
        raise StateError(f"The service at {address} is stopping.")
    print(f"The service at {address} is serving.")
