"""The stages of a training, carried to the parties' nodes."""

import asyncio
from collections.abc import Collection, Coroutine, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from wocbots.aggregator.nodes.id_matching import IdMatcher
from wocbots.aggregator.nodes.link import RemoteLink
from wocbots.aggregator.nodes.node import Call, Node, ask_all
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.nodes.walks import Walks
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.refusals import Names, refusers
from wocbots.data.arrays import Floats, Ints
from wocbots.data.spelling import fold
from wocbots.learners.rethinking import Rethink
from wocbots.learners.stage import HELD_BACK, StageRequest
from wocbots.rpc.messages.fields import pack, unpack
from wocbots.rpc.messages.stage_requests import pack_stage
from wocbots.training.walk import TrainingWalk, take_training_walk
from wocbots.v1 import agent_pb2 as pb

T = TypeVar("T")

STRONGEST = 30  # log-odds; a wilder answer would swamp every other agent's covariance
MOVE_SECONDS = 30
STAGE_SECONDS = 3600  # a node that has died is found out much sooner


@dataclass(frozen=True)
class NodeTrainer:
    """One node's agents in a training, and the rows that it holds."""

    node: Node
    agents: Sequence[Agent]
    rows: Ints  # in the order in which it is sent them
    ids: Sequence[str]
    near_misses: int
    times: bytes = b""  # of those rows, packed
    is_dated: bool = False

    @property
    def party(self) -> str:
        return self.agents[0].party

    def message(self, request: StageRequest, target: str) -> pb.LearnRequest | None:
        """With just its own agents, and the rows that it holds."""
        names = [agent.name for agent in self.agents if agent.name in request.agents]
        if not names:
            return None
        assert not self.node.is_blind, "only an in-house party may be sent labels"
        return pack_stage(
            request.take(names, self.rows), self.ids, self.own_name_for(target, names), self.times
        )

    def own_name_for(self, target: str, agents: Collection[str]) -> str:
        """The label's name if one of these agents has a column that is called so, and else nothing."""
        return target * any(
            fold(target) == fold(each) for name in agents for each in self.node.agents[name].columns
        )

    def opinions(
        self, names: Sequence[str], answer: pb.LearnResponse | pb.LearnFromSumsResponse, rows: int
    ) -> dict[str, Floats]:
        """On every row, with NaN where it holds none."""
        said = {opinion.author: opinion.values for opinion in answer.opinions}
        opinions = np.full((len(names), rows), np.nan, np.float32)
        opinions[:, self.rows] = [
            unpack(said.get(name, b""), f"The opinion of {name}", len(self.rows)) for name in names
        ]
        return dict(zip(names, opinions.clip(-STRONGEST, STRONGEST), strict=True))


class RemoteStages:
    """Calls nodes on the event loop, for a pipeline that runs on a thread."""

    def __init__(
        self,
        trainers: Sequence[NodeTrainer],
        target: str,
        registry: NodeRegistry,
        walks: Walks,
        matcher: IdMatcher,
    ) -> None:
        self._trainers = trainers
        self.target = target
        self._registry = registry
        self._walks = walks
        self._matcher = matcher
        self._loop = asyncio.get_running_loop()
        self._closed = self._loop.create_future()

    def learn(self, request: StageRequest) -> dict[str, Floats]:
        asked = [
            (each, message) for each in self._trainers if (message := each.message(request, self.target))
        ]

        async def ask() -> list[pb.LearnResponse]:
            calls = [Call(each.node, each.party, each.node.stub.Learn(message)) for each, message in asked]
            return await ask_all(calls, STAGE_SECONDS)

        opinions: dict[str, Floats] = {}
        for (each, message), answer in zip(asked, self.on_loop(ask()), strict=True):
            opinions |= each.opinions(message.agents, answer, len(request.folds))
        return opinions

    def rethink(self, request: Rethink) -> dict[str, Floats]:
        """With NaN on the rows that an agent's party doesn't hold, of which it hears nothing."""
        held_back = request.folds == HELD_BACK
        places = held_back.cumsum() - 1
        shown = {each.node: places[each.rows[held_back[each.rows]]] for each in self._trainers}
        nodes = {agent.name: each.node for each in self._trainers for agent in each.agents}
        asked = {name: nodes[name] for name in request.heard if name in nodes and len(shown[nodes[name]])}

        def call(name: str, node: Node) -> Call[pb.RethinkResponse]:
            heard = pack(request.heard[name][:, shown[node]])
            return Call(
                node, name, node.stub.Rethink(pb.RethinkRequest(agent=name, stage=request.stage, heard=heard))
            )

        async def ask() -> list[pb.RethinkResponse]:
            return await ask_all([call(name, node) for name, node in asked.items()], STAGE_SECONDS)

        thoughts = {}
        for (name, node), answer in zip(asked.items(), self.on_loop(ask()), strict=True):
            thought = unpack(answer.opinion, f"The second thought of {name}", len(shown[node]))
            thoughts[name] = np.full(held_back.sum(), np.nan, np.float32)
            thoughts[name][shown[node]] = thought.clip(-STRONGEST, STRONGEST)
        return thoughts

    def walk(
        self, refusals: Names, crowd: Crowd, newcomers: Collection[str], labels_hidden: bool = False
    ) -> TrainingWalk:
        """With `labels_hidden`, the crowd's records come from no true label, and anyone may be shown them."""
        link = RemoteLink(crowd, Batch(), self._registry, self._walks, self._matcher, MOVE_SECONDS)
        link.shows_records = labels_hidden
        link.nodes = {agent.name: each.node for each in self._trainers for agent in each.agents}
        met = self.on_loop(take_training_walk(crowd, newcomers, link))
        return replace(met, refused_by=refusers(crowd, refusals))

    def close(self) -> None:
        self._closed.set_result(None)

    def on_loop(self, calls: Coroutine[Any, Any, T]) -> T:
        async def until_closed() -> T:
            task = asyncio.ensure_future(calls)
            self._closed.add_done_callback(lambda _: task.cancel())
            return await task

        return asyncio.run_coroutine_threadsafe(until_closed(), self._loop).result()
