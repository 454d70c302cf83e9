"""`wocbots certs`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from wocbots_cli.flags.connection import Connection, asks_a_crowd
from wocbots_cli.flags.groups import Aggregator

certs = Typer(
    name="certs", help="Make the certificates for mutual TLS, and shut a name out.", no_args_is_help=True
)

Authority = Annotated[Path, Option("--dir", metavar="DIR", help="The authority's folder.")]
Name = Annotated[str, Argument(metavar="NAME", help="Small letters, digits and hyphens.")]


@certs.command()
def init(authority: Authority = Path("certs")) -> None:
    """Make an authority, with bundles for the aggregator, the arena and an operator.

    \b
    Example:
      wocbots certs init --dir certs
    """
    from wocbots.launch.certificates import make_authority

    make_authority(authority)
    print(f"Made an authority in {authority}. Keep {authority / 'ca.key'} to yourself.")
    issue("aggregator", "service", authority)
    issue("arena", "service", authority)
    issue("operator", "operator", authority)


@certs.command()
def issue(
    name: Name,
    role: Annotated[Literal["operator", "service", "party", "client"], Option(help="What the name may do.")],
    authority: Authority = Path("certs"),
    grant: Annotated[
        list[str] | None, Option(metavar="outcomes|train", help="What a client may do beyond asking.")
    ] = None,
    days: Annotated[int, Option(min=1, max=3650, metavar="N", help="How long it is good for.")] = 365,
) -> None:
    """Make or renew the bundle for one name, in DIR/NAME. Hand that folder to its owner.

    \b
    Example:
      wocbots certs issue bureau --role party
    """
    from wocbots.launch import certificates
    from wocbots.rpc.identity import Identity

    expires = datetime.now(UTC) + timedelta(days)
    certificates.issue(authority, Identity(name, role, frozenset(grant or ())), authority / name, expires)
    print(f"Issued {authority / name} to the {role} {name}, until {expires:%Y-%m-%d}.")


@certs.command()
@asks_a_crowd
def shut_out(
    aggregator: Aggregator,
    name: Name,
    connection: Connection,
    lift: Annotated[bool, Option("--lift", help="Let the name in again.")] = False,
) -> None:
    """Have an aggregator refuse every certificate of one name, from now on.

    \b
    Example:
      wocbots certs shut-out grpc://10.0.0.5:50051 bureau --certs certs/operator
    """
    with connection.client(aggregator) as client:
        print(f"Shut out: {', '.join(client.shut_out(name, lift=lift)) or 'nobody'}.")
