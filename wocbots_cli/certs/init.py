"""`wocbots certs init`."""

from pathlib import Path

from wocbots_cli.certs.issue import issue
from wocbots_cli.flags.parameters import Authority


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
