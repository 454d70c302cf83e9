"""The learners whose agents are on the parties' nodes. They run on the training's thread."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from wocbots.aggregator.nodes.node import Access, Call, ask_all
from wocbots.aggregator.train.parties import TrainingParty
from wocbots.calls.rounds import reshaped
from wocbots.crowd.agent import Agent
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Floats, Ints
from wocbots.learners.learner import HELD_BACK, StageRequest

T = TypeVar("T")

STRONGEST = 30  # log-odds; a wilder answer would swamp every other agent's covariance
STAGE_SECONDS = 3600  # a node that has died is found out much sooner


class LoopBridge:
    """Lets the training's thread wait for work on the event loop. Closing it cancels that work."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._closed = self._loop.create_future()

    def wait_for(self, work: Awaitable[T]) -> T:
        async def until_closed() -> T:
            task = asyncio.ensure_future(work)
            self._closed.add_done_callback(lambda _: task.cancel())
            return await task

        return asyncio.run_coroutine_threadsafe(until_closed(), self._loop).result()

    def close(self) -> None:
        self._closed.set_result(None)


class NodeLearner:
    """What the learners on nodes share: calling the parties at once, and placing their opinions among all the rows."""

    def __init__(self, parties: Sequence[TrainingParty], rows: OutOfFold, bridge: LoopBridge) -> None:
        self._parties = list(parties)
        self._held_back = rows.holdout.folds == HELD_BACK
        self._bridge = bridge
        self._shape: tuple[int, ...] = ()  # of a row's score, in the latest request

    @property
    def agents(self) -> list[Agent]:
        return sorted(
            (agent for each in self._parties for agent in each.agents), key=lambda agent: agent.name
        )

    def rethink(self, stage: int, heard: Mapping[str, Floats]) -> dict[str, Floats]:
        """Ask for second thoughts again. An agent hears nothing of the rows that its party doesn't hold."""
        places, calls, shown = self._held_back.cumsum() - 1, [], {}
        for party in self._parties:
            own = places[party.rows[self._held_back[party.rows]]]
            for name in party.among(heard) if len(own) else ():
                calls.append(
                    Call(party.node, name, party.calls.rethink(name, stage, heard[name][:, own].ravel()))
                )
                shown[name] = own
        thoughts = zip(shown, self._bridge.wait_for(ask_all(calls, STAGE_SECONDS)), strict=True)
        return {
            name: self._placed(said, shown[name], self._held_back.sum(), f"The second thought of {name}")
            for name, said in thoughts
        }

    def _ask(
        self, request: StageRequest, call: Callable[[TrainingParty], Awaitable[T]]
    ) -> dict[TrainingParty, T]:
        """Make the call of each party that has an agent in the request, and return their answers."""
        asked = [each for each in self._parties if each.among(request.agents)]
        calls = [Call(each.node, each.name, call(each)) for each in asked]
        return dict(zip(asked, self._bridge.wait_for(ask_all(calls, STAGE_SECONDS)), strict=True))

    def _opinions(
        self, request: StageRequest, call: Callable[[TrainingParty], Awaitable[Mapping[str, Floats]]]
    ) -> dict[str, Floats]:
        self._shape = request.target.shape
        return {
            name: self._placed(
                said.get(name, np.zeros(0)), party.rows, len(request.held_back), f"The opinion of {name}"
            )
            for party, said in self._ask(request, call).items()
            for name in party.among(request.agents)
        }

    def _placed(self, opinion: Floats, places: Ints, rows: int, what: str) -> Floats:
        """Return a party's opinion at these places among the rows, with NaN at the others."""
        placed = np.full((*self._shape, rows), np.nan, np.float32)
        placed[..., places] = reshaped(opinion, what, *self._shape, len(places)).clip(-STRONGEST, STRONGEST)
        placed[..., np.isnan(np.atleast_2d(placed)).any(axis=0)] = np.nan  # a row has all its scores, or none
        return placed


class InHouseLearner(NodeLearner):
    """Sends each party the labels of the rows that it holds."""

    sees_labels = True

    def learn(self, request: StageRequest) -> dict[str, Floats]:
        def learn(party: TrainingParty) -> Awaitable[Mapping[str, Floats]]:
            assert party.node.access is Access.IN_HOUSE, "only an in-house party may be sent labels"
            return party.calls.learn(request.take(party.among(request.agents), party.rows), party.sent)

        return self._opinions(request, learn)
