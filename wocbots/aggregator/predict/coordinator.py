"""Taking requests through rounds with the agents on the nodes.

Small rounds, big rounds and the matching of new ids each have their own places, so that none waits for another kind.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from time import monotonic
from uuid import uuid4
from weakref import WeakValueDictionary

from prometheus_client import Counter

from wocbots.access import EXPLAIN, Identity, has_grant, name_of
from wocbots.aggregator.disclosure import require_present_time, requiring
from wocbots.aggregator.nodes.id_matching import blind_nodes
from wocbots.aggregator.nodes.link import RemoteLink
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.predict.fair_share import RequestLimit, Turns
from wocbots.aggregator.predict.request_batch import MOST_ROWS, Decided, RequestBatch
from wocbots.aggregator.predict.requests import Request
from wocbots.aggregator.predict.shuffled_rounds import hold_shuffled
from wocbots.cores import small_requests
from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.round import hold_round
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.tally import tally
from wocbots.crowd.transcript import Transcript
from wocbots.data.few_rows import FEW
from wocbots.errors import AgentError
from wocbots.logs import note_round

log = logging.getLogger(__name__)

ROUNDS_AT_ONCE = 4  # of those that requests share
BIG_STEPS_AT_ONCE = 2  # of each other kind
LEAST_TIMEOUT = 1.0  # seconds to wait for an agent, however near a client's deadline is

_RERUNS = Counter("wocbots_rounds_run_again", "Rounds run again because an agent failed", ["agent"])


@dataclass(frozen=True)
class RoundOptions:
    quorum: int = 1  # the fewest agents who must have an opinion on a row
    timeout: float = 5  # the most seconds to wait for an agent at each step


class DeferredError(Exception):
    """A request's ids are partly matched, and its client should send it again."""

    def __init__(self, ids_left: int) -> None:
        self.ids_left = ids_left


class Coordinator:
    def __init__(self, nodes: Nodes, options: RoundOptions, limit: RequestLimit) -> None:
        self._nodes, self._registry = nodes, nodes.registry
        self._options, self._limit = options, limit
        self._small_rounds = Turns(ROUNDS_AT_ONCE)
        self._big_rounds, self._matching_steps = Turns(BIG_STEPS_AT_ONCE), Turns(BIG_STEPS_AT_ONCE)
        self._matchings = count()  # which go to a party's nodes in turn
        # By question and caller, of those that other requests may join.
        self._latest: WeakValueDictionary[tuple[str, str], RequestBatch] = WeakValueDictionary()

    async def decide(self, crowd: Crowd, request: Request, caller: Identity | None) -> list[Decided]:
        """Return the verdicts of each round that the request took."""
        batch, deadline = request.batch, request.deadline
        crowd = await self._nodes.settle(crowd, (deadline - monotonic()) / 2)
        require_present_time(caller, batch, crowd, self._registry)
        if batch.rows > FEW:
            await self._match_ahead(crowd, request, name_of(caller))
        else:
            small_requests.note()
        if batch.rows < MOST_ROWS:
            with suppress(AgentError):  # another request's rows may be the cause, so this one tries alone
                return [await self._batch_for(crowd, batch, caller, deadline).join(batch, deadline)]
        whole = await RequestBatch(crowd, partial(self._decide, caller)).join(batch, deadline)
        size = crowd.rows_a_round
        return [whole.take(slice(start, start + size)) for start in range(0, batch.rows, size)]

    async def _match_ahead(self, crowd: Crowd, request: Request, caller: str) -> None:
        """Match all but a few of the new ids, so that they hold up no round. The round will name who fails.

        A request that may be deferred takes just one step.
        """
        batch, timeout = request.batch, self._timeout(request.deadline)
        away = {*self._registry.absent(crowd, timeout), *rules_of(crowd).excluded(crowd, batch.without)}
        present = [agent.name for agent in crowd.agents if agent.party and agent.name not in away]
        chosen = self._registry.choose(crowd, timeout, turn=next(self._matchings))
        blind = blind_nodes({name: chosen[name] for name in present})
        while blind:
            try:
                steps = self._nodes.matcher.begin(blind, batch.ids, timeout).progress()
                left = await anext(steps, 0)
                while left > FEW:
                    async with self._matching_steps.turn(caller):
                        left = await anext(steps, 0)
                    if left > FEW and request.may_defer:
                        raise DeferredError(left)
                return
            except AgentError as failure:
                blind = {node: name for node, name in blind.items() if name != failure.agent}

    def _batch_for(
        self, crowd: Crowd, batch: Batch, caller: Identity | None, deadline: float
    ) -> RequestBatch:
        """Return the batch to join. Requests share one only if they ask alike, and would wait about as long.

        Nobody waits for another caller's batch to fill, since that caller may be sending a flood.
        """
        kind = (
            bool(batch.ids),
            batch.times is None,
            len(batch.table),  # which has the exposures or not
            bool(batch.reasons),
            list(batch.without),
            batch.is_recorded,
            has_grant(caller, EXPLAIN),
            round(self._timeout(deadline)),
        )
        own = self._latest.get(key := (crowd.question, name_of(caller)))
        for each in chain([own] if own else [], (other for other in self._latest.values() if other.is_due)):
            if each.admits(crowd, kind, batch.rows):
                return each
        is_flooding = partial(self._limit.is_flooding, name_of(caller))
        self._latest[key] = latest = RequestBatch(
            crowd, partial(self._decide, caller), kind, own, is_flooding
        )
        return latest

    def _timeout(self, deadline: float) -> float:
        return min(max((deadline - monotonic()) / 4, LEAST_TIMEOUT), self._options.timeout)

    async def _decide(self, caller: Identity | None, requests: RequestBatch) -> Decided:
        """Hold the rounds, in the turn of the `caller` whose request came first."""
        note_round(log_id := uuid4().hex)
        async with (self._big_rounds if requests.is_big else self._small_rounds).turn(name_of(caller)):
            batch, hold = requests.begin(), partial(self._hold, requests, has_grant(caller, EXPLAIN))
            has_parties = bool(batch.ids) and any(agent.party for agent in requests.crowd.agents)
            transcript = await hold_shuffled(batch, requests.crowd.rows_a_round, hold, has_parties)
            counting = partial(tally, requests.crowd, transcript, batch.table)
            tallied = await asyncio.to_thread(counting) if requests.is_big else counting()
        return Decided(
            requests.crowd, list(batch.ids) or [""] * batch.rows, transcript, tallied.verdicts, log_id
        )

    async def _hold(
        self, requests: RequestBatch, may_explain: bool, batch: Batch, absent: Mapping[str, str]
    ) -> Transcript:
        """Hold a round. A failure doesn't count if this process stood still, or if another request may be why."""
        stalls = self._registry.stalls()
        patience = 0 if may_explain else self._options.timeout
        link = RemoteLink(requests.crowd, batch, self._nodes, self._timeout(requests.deadline), patience)
        link.stay_absent = absent
        try:
            transcript = await hold_round(
                requests.crowd, link, batch.without, self._options.quorum, self._registry.required
            )
        except BaseException:
            link.close()
            raise
        for name in transcript.context.roster:
            link.nodes[name].silences = 0
        for name, node in link.failed.items():
            _RERUNS.labels(name).inc()
            if self._registry.stalls() != stalls:
                node.lost = ""
            elif requests.shared and not node.why_away():
                raise AgentError(name, transcript.context.absent[name])
        if link.failed and self._registry.stalls() != stalls:
            await self._registry.settle(requests.crowd, (requests.deadline - monotonic()) / 2)
            return await self._hold(requests, may_explain, batch, absent)
        log.debug("round held", extra={"rows": batch.rows, "absent": transcript.context.absent})
        return transcript if may_explain else requiring(link.excluded, transcript, requests.crowd)
