"""Staying joined to every aggregator as they come and go, and leaving them gracefully."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from agent_node.connection import Connection
from wocbots.errors import RemovedError, UnreachableError, WocbotsError
from wocbots.party.hosted_agents import HostedAgents
from wocbots.rpc.address import Address

log = logging.getLogger(__name__)

RESOLVE_SECONDS = 1
DRAIN_SECONDS = 3  # the most that a stopping node gives to the rounds under way
DRAIN_STEP_SECONDS = 0.05


class Aggregators:
    """Keeps one connection to each address that the `names` resolve to. Behind a proxy, the proxy resolves them."""

    def __init__(
        self,
        hosted: HostedAgents,
        names: Sequence[Address],
        connect: Callable[[Address], Connection],
        resolves: bool = True,
    ) -> None:
        self._hosted = hosted
        self._connect = connect
        self._resolves = resolves
        self._listed: dict[Address, Sequence[Address]] = dict.fromkeys(names, ())
        self._unresolved = {name: f"The address of {name} is still being looked up." for name in names}
        self._connections: dict[Address, Connection] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._was_ready = False

    @property
    def trouble(self) -> str:
        """Return why the node is not ready, if it is not.

        One aggregator is enough. At start-up it first tries them all, since an older node may stop once it is ready.
        """
        if own := self._hosted.trouble:
            return own
        connections = list(self._connections.values())
        untried = [] if self._was_ready else [each for each in connections if each.is_untried]
        if untried or all(each.trouble for each in connections):
            troubles = [*(each.trouble for each in untried or connections), *self._unresolved.values()]
            return " ".join(dict.fromkeys(troubles))
        self._was_ready = True
        return ""

    async def stay_joined(self) -> None:
        """Stay joined until cancelled or removed. A refusal is raised only if no aggregator has taken the node."""
        for name in self._listed:
            self._tasks.add(asyncio.create_task(self._follow(name)))
        try:
            while True:
                ended, _ = await asyncio.wait(
                    self._tasks, timeout=RESOLVE_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                self._tasks -= ended
                await asyncio.gather(*ended)
        except RemovedError as removal:
            log.info("left the crowd", extra={"note": str(removal)})
        except asyncio.CancelledError:
            await self._drain()
            raise
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _follow(self, name: Address) -> None:
        """Open a connection to each new address of a name. If a look-up fails, the last addresses stand."""
        while True:
            try:
                self._listed[name] = await name.resolve() if self._resolves else [name]
                self._unresolved.pop(name, None)
            except UnreachableError as error:
                if self._unresolved.get(name) != str(error):
                    log.warning("name not resolved", extra={"reason": str(error)})
                self._unresolved[name] = str(error)
            for address in set(self._listed[name]).difference(self._connections):
                self._connections[address] = self._connect(address)
                self._tasks.add(asyncio.create_task(self._stay_joined_to(address)))
            await asyncio.sleep(RESOLVE_SECONDS)

    async def _stay_joined_to(self, address: Address) -> None:
        """Keep a stream open even if its address is no longer listed, since a stopping aggregator needs its nodes."""
        connection, refusal = self._connections[address], ""
        while self._is_listed(address):
            try:
                await connection.stay_joined(partial(self._is_listed, address))
            except WocbotsError as error:
                is_taken = any(each.is_joined or each.is_untried for each in self._connections.values())
                if isinstance(error, RemovedError) or not is_taken:
                    raise
                if str(error) != refusal:
                    log.warning("not joined", extra={"aggregator": str(address), "reason": str(error)})
                refusal = str(error)
                await asyncio.sleep(RESOLVE_SECONDS)
        del self._connections[address]

    def _is_listed(self, address: Address) -> bool:
        return any(address in addresses for addresses in self._listed.values())

    async def _drain(self) -> None:
        """Tell the aggregators to start no more rounds here, and finish those that are under way."""
        self._hosted.is_stopping = True
        for connection in self._connections.values():
            connection.beat()
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await asyncio.sleep(DRAIN_STEP_SECONDS)
                while self._is_busy():
                    await asyncio.sleep(DRAIN_STEP_SECONDS)

    def _is_busy(self) -> bool:
        joined = [each for each in self._connections.values() if each.is_joined]
        return any(self._hosted.rounds.open or not each.is_idle for each in joined)
