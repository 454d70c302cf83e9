"""Start-up of the aggregator."""

import asyncio
import logging
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from prometheus_client import REGISTRY, Gauge

from aggregator_service.grpc.servicer import AggregatorServicer
from aggregator_service.party_metrics import PartyDataMetrics
from wocbots.access import AGGREGATOR, ARENA
from wocbots.aggregator.nodes.id_matching import IdMatcher
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.nodes.walks import Walks
from wocbots.aggregator.predict.coordinator import Coordinator, RoundOptions
from wocbots.aggregator.records.changes import Changes
from wocbots.aggregator.records.expiry import Expiry
from wocbots.aggregator.records.health import StoreHealth
from wocbots.aggregator.records.indexing import index_in_lulls
from wocbots.aggregator.required import require_members
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.metrics import report_days_left
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.server import serving
from wocbots.store.crowd import file as crowd_file
from wocbots.store.operations.retention import Retention
from wocbots.store.sqlite.steady_clock import THIS_MACHINE
from wocbots.store.store import Store

if TYPE_CHECKING:
    from wocbots.web.site import Site

log = logging.getLogger(__name__)

_AGENTS = Gauge("wocbots_agents", "Agents of the crowd", ["state"])


@dataclass(frozen=True)
class AggregatorSetup:
    crowd: Path
    options: RoundOptions
    arena: Address | None
    approve_changes: bool
    in_house: frozenset[str]  # the parties of its own organisation
    required: tuple[str, ...]  # the parties without which no verdict is given
    peers: int  # who confirm each move where the arena service doesn't
    site: "Site | None"  # of the live view
    password_file: Path
    retention: Retention
    retention_delay: float  # seconds
    trust_clock: bool


async def serve_aggregator(setup: AggregatorSetup, listen: Address, bundle: Bundle | None) -> None:
    if bundle:
        bundle.require(AGGREGATOR.host)
    walks = Walks(open_aio_channel(setup.arena, bundle, ARENA.host) if setup.arena else None, setup.peers)
    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(Store(stack.enter_context(crowd_file.writing(setup.crowd)))))
        if store.live:
            require_members(store.live, setup.required, "The live release")
        registry = NodeRegistry(bundle, store.shut_out, setup.in_house, setup.required)
        matcher = IdMatcher(store)
        _count_agents(store, registry)
        REGISTRY.register(party_metrics := PartyDataMetrics(registry))
        stack.callback(REGISTRY.unregister, party_metrics)
        report_days_left(registry.identities)
        coordinator = Coordinator(store, registry, walks, matcher, setup.options)
        changes = Changes(store, registry, setup.approve_changes)
        expiry = Expiry(store, changes.turn, setup.retention, setup.retention_delay, THIS_MACHINE)
        await changes.reweight()  # by outcomes that were stored just before a crash
        await expiry.start(setup.trust_clock)
        servicer = AggregatorServicer(store, registry, coordinator, changes, walks, matcher)
        if setup.site:
            # Imported here, since the web framework takes as long to load as all the rest.
            from aggregator_service.live_view.app import live_view
            from wocbots.web.site import serving_pages

            app = live_view(store, servicer.status, setup.site, setup.password_file)
            await stack.enter_async_context(serving_pages(app, setup.site))
        await stack.enter_async_context(serving(servicer.service(), listen, bundle, store.health))
        if store.live is None:
            log.info("waiting for parties to join, and then for `wocbots train`")
        await asyncio.gather(
            registry.keep_watch(),
            StoreHealth(store, changes).keep_watch(),
            index_in_lulls(store),
            expiry.keep_deleting(),
        )


def _count_agents(store: Store, registry: NodeRegistry) -> None:
    def count(awaited: bool) -> int:
        crowd = store.live
        absent = len(registry.absent(crowd)) if crowd else 0
        return len(crowd.agents) - absent if crowd and not awaited else absent

    _AGENTS.labels("present").set_function(lambda: count(awaited=False))
    _AGENTS.labels("awaited").set_function(lambda: count(awaited=True))
