"""`wocbots status` and `wocbots health`: how a crowd is doing, and whether one service is up."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument

from wocbots.errors import StateError
from wocbots_cli.flags.connection import Connection
from wocbots_cli.flags.parameters import Certs, Json, SourceArgument
from wocbots_cli.output import print_result

TIMEOUT_SECONDS = 10


def health(
    service: Annotated[
        str,
        Argument(metavar="HOST:PORT|unix:PATH", help="Any service's port, or a node's --health-socket."),
    ],
    certs: Certs = None,
) -> None:
    """Succeed if the service at a port is serving, or if the node at a socket is joined and can answer.

    It is for a container's health check, so --certs is the service's own. A socket needs none.

    \b
    Examples:
      wocbots health 127.0.0.1:50051 --certs certs/aggregator
      wocbots health unix:/run/wocbots/bank.sock
    """
    if service.startswith("unix:"):
        _ask_socket(Path(service.removeprefix("unix:")))
    else:
        _ask_port(service, certs)


def _ask_socket(path: Path) -> None:
    from wocbots.rpc.health_socket import trouble_at

    if trouble := trouble_at(path, TIMEOUT_SECONDS):
        raise StateError(trouble)
    print("The node is joined to its aggregator.")


def _ask_port(service: str, certs: Path | None) -> None:
    import grpc

    from wocbots.rpc.address import Address
    from wocbots.rpc.health import open_own_channel, trouble_of
    from wocbots.rpc.security.tls import load_bundle
    from wocbots.rpc.statuses import error_of

    address = Address.parse(service)
    with open_own_channel(address, load_bundle(certs)) as channel:
        try:
            if trouble := trouble_of(channel, TIMEOUT_SECONDS):
                raise StateError(f"The service at {address} is not serving. {trouble}")
        except grpc.RpcError as failure:
            raise error_of(failure, "service", address) from None
    print(f"The service at {address} is serving.")


def status(
    source: SourceArgument = "grpc://127.0.0.1:50051", as_json: Json = False, *, connection: Connection
) -> None:
    """Say which release is live, who is present and who is awaited, with each agent's trust.

    Once outcomes have come, each agent has its own score on them. Each party has its worth, which is how much of the
    crowd's score is lost without it.

    If the crowd has several questions, they are all listed first.

    With a party's certificate it shows that party's own agents, and its worth: the share of what the parties know
    together that would be lost without it. That is estimated with no label, so it changes only at a training.

    \b
    Example:
      wocbots status grpc://127.0.0.1:50051
    """
    from wocbots.reports.status import standing_text, status_text
    from wocbots.rpc.security.tls import load_bundle

    bundle = load_bundle(connection.certs) if source.startswith("grpc://") else None
    if bundle and bundle.identity.role == "party":
        with connection.client(source) as client:
            own = client.standing()
        print_result(own, standing_text, as_json)
        return
    with connection.open(source) as crowd:
        now = crowd.status()
    print_result(now, partial(status_text, source=source), as_json)
