"""Start-up of the aggregator."""

import asyncio
import logging
import socket
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from prometheus_client import REGISTRY, Gauge

from aggregator_service.grpc.servicer import DRAIN_SECONDS, AggregatorServicer
from aggregator_service.monitor_metrics import MonitorMetrics
from aggregator_service.party_metrics import PartyDataMetrics
from wocbots.access import AGGREGATOR, ARENA
from wocbots.aggregator.aggregator import Aggregator, AggregatorOptions
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.nodes.walks import Walks
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.health import HealthReport
from wocbots.rpc.metrics import report_days_left
from wocbots.rpc.nodes.walks import GrpcArena
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.server import serving
from wocbots.store.location import Location
from wocbots.store.store import Store

if TYPE_CHECKING:
    from wocbots.web.site import Site

log = logging.getLogger(__name__)

_AGENTS = Gauge("wocbots_agents", "Agents of the crowd", ["state"])


@dataclass(frozen=True)
class AggregatorSetup:
    crowd: Location
    options: AggregatorOptions
    arena: Address | None
    in_house: frozenset[str]  # the parties of its own organisation
    required: tuple[str, ...]  # the parties without which no verdict is given
    peers: int  # who confirm each move where the arena service doesn't
    site: "Site | None"  # of the live view
    password_file: Path
    http: "Site | None"  # of the HTTP API


async def serve_aggregator(setup: AggregatorSetup, listen: Address, bundle: Bundle | None) -> None:
    if bundle:
        bundle.require(AGGREGATOR.host)
    # The web framework is imported only where it is needed, since it takes as long to load as all the rest.
    if setup.site or setup.http:
        from aggregator_service.http.app import http_api
        from aggregator_service.live_view.app import live_view
        from wocbots.web.site import serving_pages
    arena = GrpcArena(open_aio_channel(setup.arena, bundle, ARENA.host)) if setup.arena else None
    walks, identity = Walks(arena, setup.peers), (lambda: bundle.identity) if bundle else None
    options = replace(
        setup.options, name=str(replace(listen, host=socket.gethostname()) if listen.is_wildcard else listen)
    )
    async with AsyncExitStack() as stack:
        store = stack.enter_context(Store.open(setup.crowd))
        nodes, health = Nodes(store, setup.in_house, setup.required, walks, identity), HealthReport()
        await (aggregator := Aggregator(store, nodes, options)).start()
        _count_agents(store, nodes.registry)
        for metrics in (
            PartyDataMetrics(nodes.registry),
            MonitorMetrics(aggregator, asyncio.get_running_loop()),
        ):
            REGISTRY.register(metrics)
            stack.callback(REGISTRY.unregister, metrics)
        report_days_left(nodes.registry.identities)
        if setup.site:
            app = live_view(aggregator, setup.site, setup.password_file)
            await stack.enter_async_context(serving_pages(app, setup.site))
        servicer = AggregatorServicer(aggregator, bundle)
        await health.say(aggregator.trouble)
        await stack.enter_async_context(serving(servicer.service(), listen, bundle, health))
        if setup.http:  # It stops before gRPC does, so that its last requests still reach the nodes.
            await stack.enter_async_context(
                serving_pages(http_api(aggregator, bundle), setup.http, DRAIN_SECONDS)
            )
        stack.push_async_callback(aggregator.trainings.stop)
        stack.push_async_callback(health.say, "It is stopping.")
        if not store.all_live:
            log.info("waiting for parties to join, and then for `wocbots train`")
        await aggregator.keep_watch(health.say)


def _count_agents(store: Store, registry: NodeRegistry) -> None:
    def count(awaited: bool) -> int:
        """Count each agent once. It is awaited if any question awaits it."""
        crowds = store.all_live
        absent = {name for crowd in crowds for name in registry.absent(crowd)}
        return len(absent if awaited else {agent.name for crowd in crowds for agent in crowd.agents} - absent)

    _AGENTS.labels("present").set_function(lambda: count(awaited=False))
    _AGENTS.labels("awaited").set_function(lambda: count(awaited=True))
