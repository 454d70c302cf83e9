"""A firewall on the second host, set with iptables."""

import os
import shlex
from contextlib import ExitStack, contextmanager

from tests.deploy.hosts import run

# Docker's published ports, and all that containers send, pass through DOCKER-USER and not through INPUT.
CHAINS = ("INPUT", "DOCKER-USER")
OURS = "WOCBOTS-TEST"


def iptables(*arguments):
    run(*shlex.split(os.environ["WOCBOTS_TEST_ON_SECOND"]), "iptables", *arguments)


@contextmanager
def refusing_all_but(address):
    """No connection can be opened to the second host or to a container on it. A container can dial only `address`."""
    with ExitStack() as undo:
        iptables("--new-chain", OURS)
        undo.callback(iptables, "--delete-chain", OURS)
        undo.callback(iptables, "--flush", OURS)
        for rule in (
            "--match conntrack --ctstate ESTABLISHED,RELATED --jump RETURN",
            "--in-interface lo --jump RETURN",
            f"--protocol tcp --destination {address.host} --dport {address.port} --jump RETURN",
            "--protocol tcp --jump REJECT --reject-with tcp-reset",
            "--jump REJECT",
        ):
            iptables("--append", OURS, *rule.split())
        for chain in CHAINS:
            iptables("--insert", chain, "--jump", OURS)
            undo.callback(iptables, "--delete", chain, "--jump", OURS)
        yield
