"""Start-up of the aggregator."""

import asyncio
import logging
from contextlib import closing
from pathlib import Path

from prometheus_client import Gauge

from aggregator_service.chair import Chair, Procedure
from aggregator_service.keeper import Keeper
from aggregator_service.presence import Presence
from aggregator_service.servicer import AggregatorServicer
from aggregator_service.walks import Walks
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.identity import AGGREGATOR, ARENA
from wocbots.rpc.server import serving
from wocbots.rpc.tls import Bundle
from wocbots.store import crowd_file

log = logging.getLogger(__name__)

_AGENTS = Gauge("wocbots_agents", "Agents of the crowd", ["state"])


async def serve_aggregator(
    path: Path,
    procedure: Procedure,
    arena: Address | None,
    peers: int,
    listen: Address,
    bundle: Bundle | None,
) -> None:
    if bundle:
        bundle.require(AGGREGATOR.host)
    walks = Walks(open_aio_channel(arena, bundle, ARENA.host) if arena else None, peers)
    with crowd_file.writing(path) as file, closing(Keeper(file)) as keeper:
        presence = Presence(bundle, keeper.shut_out)
        _count_agents(keeper, presence)
        servicer = AggregatorServicer(
            keeper, presence, Chair(keeper, presence, walks, procedure), procedure.keep
        )
        async with serving(servicer.service(), listen, bundle):
            if keeper.latest is None:
                log.info(
                    "waiting for parties to join, and then for `wocbots train`", extra={"crowd": str(path)}
                )
            await asyncio.Event().wait()


def _count_agents(keeper: Keeper, presence: Presence) -> None:
    def count(present: bool) -> int:
        return (
            sum(present != bool(presence.why_absent(agent)) for agent in keeper.latest.agents)
            if keeper.latest
            else 0
        )

    _AGENTS.labels("present").set_function(lambda: count(True))
    _AGENTS.labels("awaited").set_function(lambda: count(False))
