"""Train the named parties if they need it, and then stay, as a place to run an operator's commands.

python stand_by.py PARTY,PARTY,... AGGREGATOR LABELS [the other flags of `wocbots train`]
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from wocbots.client.remote import Client
from wocbots.crowd.answers import Member
from wocbots.errors import UnreachableError

READY = Path("/tmp/ready")  # what the container's health check looks for


def wait_for(parties: set[str], aggregator: str) -> list[Member]:
    """Their agents, once each party has joined or is known to the crowd."""
    last_missing = None
    while True:
        members = [each for each in known_to(aggregator) if each.party in parties and not is_arriving(each)]
        if not (missing := parties - {each.party for each in members}):
            return members
        if missing != last_missing:
            print(f"Waiting for {', '.join(sorted(last_missing := missing))}.")
        time.sleep(1)


def known_to(aggregator: str) -> tuple[Member, ...]:
    try:
        with Client(aggregator, certs=os.environ["WOCBOTS_CERTS"], timeout=10) as client:
            return client.status().members
    except UnreachableError:
        return ()


def is_arriving(member: Member) -> bool:
    """A newcomer with a note has not been reached yet, and training would pass it over."""
    return member.state == "untrained" and bool(member.notes)


def main(parties: str, aggregator: str, *flags: str) -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    untrained = any(each.state == "untrained" for each in wait_for(set(parties.split(",")), aggregator))
    if untrained and (failed := subprocess.call(["wocbots", "train", aggregator, *flags])):
        sys.exit(failed)
    print("The crowd is trained.")
    READY.touch()
    signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
