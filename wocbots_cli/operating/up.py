"""`wocbots up`."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wocbots.errors import InputError, StateError
from wocbots_cli.output import note
from wocbots_cli.serve.aggregator import Quorum

if TYPE_CHECKING:
    from wocbots.launch.processes import Entry


def up(
    source: Annotated[str, Argument(metavar="CROWD", help="The crowd file.")],
    port: Annotated[
        int, Option(min=0, max=65535, metavar="P", help="The aggregator's port on 127.0.0.1.")
    ] = 50051,
    quorum: Quorum = 1,
    web: Annotated[
        int | None, Option(min=0, max=65535, metavar="P", help="Serve a live view of the crowd on this port.")
    ] = None,
) -> None:
    """Serve a crowd on this machine: the arena, the aggregator and a process for each agent. Ctrl-C stops them all.

    An agent or an arena that dies is started again after a second. That wait doubles, up to a minute, while it keeps
    dying. Past 64 agents, some share a process.

    \b
    Example:
      wocbots up loans.crowd --port 50051
    """
    from wocbots.launch.crowd import start_crowd
    from wocbots.launch.ports import LOOPBACK, reserve
    from wocbots.launch.processes import Processes
    from wocbots.rpc.address import Address
    from wocbots.store.location import locate
    from wocbots.web.passwords import password_source

    if not isinstance(path := locate(source), Path):
        raise InputError(
            "`up` serves a crowd file. For PostgreSQL, run `wocbots serve aggregator --crowd postgresql://...`."
        )
    site, password_file = None if web is None else reserve(Address(LOOPBACK, web)), Path(f"{path}.password")
    flags = [f"--quorum={quorum}"]
    if site:
        flags += [f"--web={site}", f"--password-file={password_file}"]
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)  # a shell starts background jobs with Ctrl-C ignored
    try:
        with Processes(_print_errors) as processes:
            crowd = start_crowd(processes, path, port, flags)
            if site:
                password = password_source(password_file)
                note(f"The live view is at http://{site}, and its password is in {password}.")
            print(
                f"Serving grpc://{crowd.address} with {len(processes.children)} processes. Ctrl-C stops them.",
                flush=True,
            )
            crowd.supervise(note)
            note(f"aggregator has stopped, with status {crowd.aggregator.process.returncode}.")
            raise StateError(
                "The crowd can't go on without its aggregator. Start it again; nothing acknowledged is lost."
            )
    except KeyboardInterrupt:
        note("Stopped.")


def _print_errors(name: str, entry: "Entry") -> None:
    if entry["level"] == "ERROR":
        note(*f"{name}: {entry['event']} {entry.get('exc_info', '')}".split("\n"))
