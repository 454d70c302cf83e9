"""A crowd file served on loopback: the arena, the aggregator, and a process for each agent."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from wocbots.client.remote import Client
from wocbots.errors import WocbotsError
from wocbots.launch.ports import LOOPBACK, reserve
from wocbots.launch.processes import Processes, ServiceProcess, Supervised
from wocbots.rpc.address import Address
from wocbots.store.for_nodes import live_crowds, served_agents

MOST_NODES = 64  # a bigger crowd's agents share processes
WATCH_SECONDS = 0.2


@dataclass(frozen=True)
class RunningCrowd:
    aggregator: ServiceProcess
    others: list[Supervised]

    @property
    def address(self) -> str:
        return self.aggregator.address

    def supervise(self, say: Callable[[str], None]) -> None:
        """Restart the arena and the nodes whenever they die, until the aggregator ends."""
        while not self.aggregator.has_ended:
            for each in self.others:
                each.check(say)
            time.sleep(WATCH_SECONDS)


def start_crowd(processes: Processes, path: Path, port: int, flags: Sequence[object] = ()) -> RunningCrowd:
    """Start the crowd, and wait until every agent has joined. `flags` are for `wocbots serve aggregator`."""
    names = _agents_in(path)
    listen = reserve(Address(LOOPBACK, port))
    arena = Supervised(processes, "arena", ["serve", "arena", f"--listen={reserve(Address(LOOPBACK, 0))}"])
    places = f"--crowd={path}", f"--listen={listen}", f"--arena={arena.process.address}"
    aggregator = processes.start("aggregator", "serve", "aggregator", *places, *flags)
    groups = [names[first::MOST_NODES] for first in range(min(len(names), MOST_NODES))]

    def serve(group: Collection[str]) -> list[str]:
        named = [f"--name={name}" for name in group]
        return ["serve", "agent", f"--crowd={path}", f"--join={listen}", *named]

    def remaining(group: Collection[str]) -> list[str]:
        kept = still_in(path, group)
        return serve(kept) if kept else []

    with Client(aggregator.address) as client:
        nodes = [Supervised(processes, each[0], serve(each), partial(remaining, each)) for each in groups]
        for node, group in zip(nodes, groups, strict=True):
            wait_until_joined(node.process, group, client)
    return RunningCrowd(aggregator, [arena, *nodes])


def wait_until_joined(node: ServiceProcess, agents: Collection[str], client: Client) -> None:
    """Wait until the aggregator awaits none of these agents. A node may have no port for a health check."""
    node.wait_until(
        lambda: not any(each.name in agents and each.state == "awaited" for each in client.status().members)
    )


def still_in(path: Path, agents: Collection[str]) -> list[str]:
    """Return the agents that are still in the crowd file."""
    # If the file can't be read just now, all are kept: their node will say why, and be started again.
    try:
        return [name for name in _agents_in(path) if name in agents]
    except WocbotsError:
        return list(agents)


def _agents_in(path: Path) -> list[str]:
    return list(served_agents(live_crowds(path)))
