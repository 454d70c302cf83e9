"""A crowd file served on loopback: the arena, the aggregator, and a process for each agent."""

from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path

from wocbots.client.remote import Client
from wocbots.launch.ports import LOOPBACK, reserve
from wocbots.launch.processes import Processes, ServiceProcess
from wocbots.rpc.address import Address
from wocbots.store.crowds import read_crowd
from wocbots.store.format import explained
from wocbots.store.schema import CROWD_FILE

MOST_NODES = 64  # a bigger crowd's agents share processes


def start_crowd(processes: Processes, path: Path, port: int, flags: Sequence[object] = ()) -> ServiceProcess:
    """Returns the aggregator once every agent has joined it. `flags` are for `wocbots serve aggregator`."""
    with closing(CROWD_FILE.open(path)) as connection, explained(path):
        crowd = read_crowd(connection)
    names = [agent.name for agent in crowd.agents if not agent.party] if crowd else []
    listen = reserve(Address(LOOPBACK, port))
    arena = processes.start("arena", "serve", "arena", f"--listen={LOOPBACK}:0")
    places = f"--crowd={path}", f"--listen={listen}", f"--arena={arena.address}"
    aggregator = processes.start("aggregator", "serve", "aggregator", *places, *flags)
    serve = "serve", "agent", f"--crowd={path}", f"--join={aggregator.address}"
    groups = [names[first::MOST_NODES] for first in range(min(len(names), MOST_NODES))]
    nodes = [processes.start(group[0], *serve, *(f"--name={name}" for name in group)) for group in groups]
    with Client(aggregator.address) as client:
        for node, group in zip(nodes, groups, strict=True):
            wait_until_joined(node, group, client)
    return aggregator


def wait_until_joined(node: ServiceProcess, agents: Collection[str], client: Client) -> None:
    """The aggregator is asked, since a node may have no port at which to check its health."""
    node.wait_until(
        lambda: not any(each.name in agents and each.state == "awaited" for each in client.status().members)
    )
