"""A crowd file served on loopback: the arena, the aggregator, and a process for each agent."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from wocbots.launch.processes import Processes, ServiceProcess
from wocbots.store.crowds import read_crowd
from wocbots.store.format import explained
from wocbots.store.schema import CROWD_FILE

MOST_NODES = 64  # a bigger crowd's agents share processes
ANY_PORT = "127.0.0.1:0"


def start_crowd(processes: Processes, path: Path, port: int, flags: Sequence[object] = ()) -> ServiceProcess:
    """Returns the aggregator once every agent has joined it. `flags` are for `wocbots serve aggregator`."""
    with closing(CROWD_FILE.open(path)) as connection, explained(path):
        crowd = read_crowd(connection)
    names = [agent.name for agent in crowd.agents if not agent.party] if crowd else []
    arena = processes.start("arena", "serve", "arena", "--listen", ANY_PORT)
    places = f"--crowd={path}", f"--listen=127.0.0.1:{port}", f"--arena={arena.address}"
    aggregator = processes.start("aggregator", "serve", "aggregator", *places, *flags)
    nodes = []
    for group in (names[first::MOST_NODES] for first in range(min(len(names), MOST_NODES))):
        chosen = (f"--name={name}" for name in group)
        nodes.append(
            processes.start(
                group[0], "serve", "agent", f"--crowd={path}", f"--join={aggregator.address}", *chosen
            )
        )
    for child in nodes:
        child.wait_for("joined")
    aggregator.wait_for("listening")
    return aggregator
