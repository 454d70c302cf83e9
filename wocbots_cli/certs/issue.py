"""`wocbots certs issue`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from wocbots_cli.flags.parameters import Authority, BundleName


def issue(
    name: BundleName,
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
