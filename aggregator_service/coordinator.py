"""Chairing rounds: who is on the roster, running a round again when an agent fails, and storing the result."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from time import monotonic

import numpy as np
from prometheus_client import Counter

from aggregator_service.node import Node
from aggregator_service.registry import NodeRegistry
from aggregator_service.request_batch import Decided, RequestBatch
from aggregator_service.requests import require_complete
from aggregator_service.round import Round
from aggregator_service.store_writer import StoreWriter
from aggregator_service.walks import Walks
from wocbots.crowd.answers import Batch, describe
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.limits import require_within
from wocbots.crowd.tally import tally
from wocbots.crowd.transcript import Transcript, round_context
from wocbots.errors import AgentError
from wocbots.store.crowd_file import CrowdFile

ROUNDS_AT_ONCE = 4
LEAST_PATIENCE = 1.0  # so that one client in a hurry can't make an agent look absent to all the others

Held = tuple[Transcript, set[tuple[str, str]]]  # with who altered a relayed opinion, and who says so

_VERDICTS = Counter("wocbots_verdicts", "Rows answered", ["decided"])
_RERUNS = Counter("wocbots_rounds_run_again", "Rounds run again because an agent failed", ["agent"])


@dataclass(frozen=True)
class RoundOptions:
    quorum: int  # the fewest agents who must have an opinion on a row
    patience: float  # the most seconds to wait for an agent at each step
    most_requests: int  # being answered or waiting
    keep: int  # verdicts, and outcomes


class Coordinator:
    def __init__(
        self, keeper: StoreWriter, presence: NodeRegistry, walks: Walks, procedure: RoundOptions
    ) -> None:
        self._keeper = keeper
        self._presence = presence
        self._walks = walks
        self._procedure = procedure
        self._floor = asyncio.Semaphore(ROUNDS_AT_ONCE)
        self._requests = 0
        self._latest: RequestBatch | None = None  # of those that other requests may attend
        self._closing: set[asyncio.Task[None]] = set()

    async def decide(self, batch: Batch, seconds: float | None, may_share: bool = False) -> list[Decided]:
        """The stored verdicts on a batch, for each round that it took. `seconds` is how long the client will wait."""
        crowd, deadline = self._keeper.crowd, monotonic() + (seconds or float("inf"))
        require_complete(batch, describe(crowd, crowd.left_out(batch.without)))
        require_within(
            self._requests + 1, self._procedure.most_requests, "requests at once", "Try again shortly."
        )
        self._requests += 1
        try:
            await self._presence.settle(crowd, (deadline - monotonic()) / 2)
            parts = batch.split(crowd.rows_a_round)
            if may_share and len(parts) == 1:
                with suppress(AgentError):  # another request's rows may be the cause, so this one tries alone
                    return [await self._sitting_for(crowd, batch, deadline).attend(batch, deadline)]
            return [await RequestBatch(crowd, self._sit).attend(part, deadline) for part in parts]
        finally:
            self._requests -= 1

    def _sitting_for(self, crowd: Crowd, batch: Batch, deadline: float) -> RequestBatch:
        """Requests share a round only if they ask alike, and would wait about as long for an agent."""
        kind = bool(batch.ids), list(batch.without), round(self._patience(deadline))
        if not (self._latest and self._latest.admits(crowd, kind, batch.rows)):
            self._latest = RequestBatch(crowd, self._sit, kind, after=self._latest)
        return self._latest

    def _patience(self, deadline: float) -> float:
        return min(max((deadline - monotonic()) / 4, LEAST_PATIENCE), self._procedure.patience)

    async def _sit(self, sitting: RequestBatch) -> Decided:
        async with self._floor:
            batch = sitting.begin()
            held = await self._hold(sitting, batch)
        awaited = replace(batch, ids=sitting.awaited_ids())
        return await self._keeper.use(lambda file: self._store(file, sitting.crowd, awaited, *held))

    async def _hold(self, sitting: RequestBatch, batch: Batch) -> Held:
        """Try until a round goes through. Each failure costs the roster an agent, unless the fault was our own."""
        presence, crowd = self._presence, sitting.crowd
        left_out, debated = crowd.left_out(batch.without), crowd.settings.rules == "paper"
        while True:
            stalls = presence.stalls()
            absent = presence.absent(crowd.agents) | left_out
            if debated:  # a meeting can't be made up for, so both of its agents must be able to hold it
                absent |= presence.links.to_drop({agent.name for agent in crowd.agents} - absent.keys())
            nodes = {
                agent.name: presence.nodes[agent.name] for agent in crowd.agents if agent.name not in absent
            }
            try:
                round_ = await self._prepare(crowd, batch, absent, nodes, sitting.deadline)
                transcript = await self._run(round_)
            except AgentError as failure:
                _RERUNS.labels(failure.agent).inc()
                if sitting.shared and not nodes[failure.agent].lost:
                    raise
                if presence.stalls() == stalls:
                    left_out = left_out | {failure.agent: failure.reason}
                else:
                    for node in nodes.values():
                        node.lost = ""
                continue
            for node in nodes.values():
                node.silences = 0
            presence.links.note(round_.failed_meetings())
            if not (debated and round_.failed_meetings()):
                return transcript, round_.forgeries

    async def _prepare(
        self, crowd: Crowd, batch: Batch, absent: dict[str, str], nodes: dict[str, Node], deadline: float
    ) -> Round:
        roster = [agent for agent in crowd.agents if agent.name in nodes]
        patience = self._patience(deadline)
        walk = await self._walks.walk(crowd.settings.venue(roster), nodes, patience)
        context = round_context(crowd, roster, absent, walk, self._procedure.quorum)
        skipped = tuple(self._presence.links.to_skip(walk.meetings)) if crowd.trust.pool else ()
        return Round(crowd, replace(context, declined=skipped), nodes, batch, patience)

    async def _run(self, round_: Round) -> Transcript:
        try:
            return await round_.hold()
        except BaseException:  # an agent forgets a finished round by itself, but not one that was called off
            closing = asyncio.create_task(round_.close())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)
            raise

    def _store(
        self,
        file: CrowdFile,
        crowd: Crowd,
        batch: Batch,
        transcript: Transcript,
        forgeries: set[tuple[str, str]],
    ) -> Decided:
        verdicts = tally(crowd, transcript).verdicts
        # A what-if is stored without its ids, or outcomes would attach to it in place of the real verdict.
        file.history.add(
            crowd, () if batch.without else batch.ids, transcript, verdicts.probability, self._procedure.keep
        )
        file.incidents.add_forgeries((crowd.agent(forger), witness) for forger, witness in forgeries)
        undecided = int(np.isnan(verdicts.probability).sum())
        _VERDICTS.labels("yes").inc(batch.rows - undecided)
        _VERDICTS.labels("no").inc(undecided)
        return Decided(crowd, list(batch.ids) or [""] * batch.rows, transcript, verdicts)
