"""The stages of a training, carried to the parties' nodes."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Coroutine, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from aggregator_service.link import RemoteLink
from aggregator_service.node import Node, from_all
from aggregator_service.registry import NodeRegistry
from aggregator_service.walks import Walks
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.out_of_fold import OutOfFold
from wocbots.rpc.messages import unpack
from wocbots.rpc.stage_requests import pack_stage
from wocbots.tables.arrays import Floats, Ints
from wocbots.training.folds import require_overlap
from wocbots.training.stage_request import StageRequest
from wocbots.training.walk import Acquaintances, take_training_walk
from wocbots.v1 import agent_pb2 as pb

T = TypeVar("T")

STRONGEST = 30  # log-odds; a wilder answer would swamp every other agent's covariance
MATCH_SECONDS = 300
MOVE_SECONDS = 30
STAGE_SECONDS = 3600  # a node that has died is found out much sooner


@dataclass(frozen=True)
class NodeTrainer:
    """One node's agents in a training, and the rows that it holds."""

    node: Node
    agents: Sequence[Agent]
    rows: Ints
    ids: Sequence[str]
    near_misses: int

    @property
    def party(self) -> str:
        return self.agents[0].party

    async def learn(self, request: StageRequest, target: str) -> dict[str, Floats]:
        """Its agents' opinions on every row, after learning from just those that it holds."""
        if not (names := [agent.name for agent in self.agents if agent.name in request.agents]):
            return {}
        message = await asyncio.to_thread(
            lambda: pack_stage(request.take(names, self.rows), self.ids, target)
        )
        answer = await self.node.ask(self.party, self.node.stub.Learn(message), STAGE_SECONDS)
        said = {opinion.author: opinion.values for opinion in answer.opinions}
        opinions = {name: np.full(len(request.folds), np.nan, np.float32) for name in names}
        for name in names:
            given = unpack(said.get(name, b""), f"The opinion of {name}", len(self.rows))
            opinions[name][self.rows] = given.clip(-STRONGEST, STRONGEST)
        return dict(opinions)


async def match_ids(agents: Sequence[Agent], registry: NodeRegistry, rows: OutOfFold) -> list[NodeTrainer]:
    by_node = defaultdict(list)
    for agent in agents:
        by_node[registry.nodes[agent.name]].append(agent)
    request = pb.MatchIdsRequest(ids=rows.ids)
    asked = (
        node.ask(own[0].party, node.stub.MatchIds(request), MATCH_SECONDS) for node, own in by_node.items()
    )
    matches = zip(by_node.items(), await from_all(asked), strict=True)
    trainers = []
    for (node, own), match in sorted(
        matches, key=lambda each: -each[1].near_misses
    ):  # first the error with a hint
        held = unpack(match.held, f"The match from {own[0].party}", len(rows.ids), dtype="i1") != 0
        require_overlap(own[0].party, held, rows, match.near_misses)
        trainers.append(
            NodeTrainer(node, own, np.flatnonzero(held), list(compress(rows.ids, held)), match.near_misses)
        )
    return trainers


class RemoteStages:
    """Calls nodes on the event loop, for a pipeline that runs on a thread."""

    def __init__(
        self, trainers: Sequence[NodeTrainer], target: str, registry: NodeRegistry, walks: Walks
    ) -> None:
        self._trainers = trainers
        self._target = target
        self._registry = registry
        self._walks = walks
        self._loop = asyncio.get_running_loop()
        self._closed = self._loop.create_future()

    def learn(self, request: StageRequest) -> dict[str, Floats]:
        answers = self._on_loop(from_all(each.learn(request, self._target) for each in self._trainers))
        return {name: said for each in answers for name, said in each.items()}

    def walk(self, crowd: Crowd, newcomers: Collection[str]) -> Acquaintances:
        link = RemoteLink(crowd, Batch(), self._registry, self._walks, MOVE_SECONDS)
        link.nodes = {agent.name: each.node for each in self._trainers for agent in each.agents}
        return self._on_loop(take_training_walk(crowd, newcomers, link))

    def close(self) -> None:
        self._closed.set_result(None)

    def _on_loop(self, calls: Coroutine[Any, Any, T]) -> T:
        async def until_closed() -> T:
            task = asyncio.ensure_future(calls)
            self._closed.add_done_callback(lambda _: task.cancel())
            return await task

        return asyncio.run_coroutine_threadsafe(until_closed(), self._loop).result()
