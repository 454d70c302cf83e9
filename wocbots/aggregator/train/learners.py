"""The learners whose agents are on the parties' nodes. They run on the training's thread."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from wocbots.aggregator.nodes.node import Access, Call, ask_all
from wocbots.aggregator.train.parties import TrainingParty
from wocbots.calls.rounds import reshaped
from wocbots.calls.training import EncryptedRows, SumsRequest
from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Floats, Ints
from wocbots.errors import InputError
from wocbots.learners.additive.messages import Sums
from wocbots.learners.learner import HELD_BACK, StageRequest
from wocbots.privacy.budget import deviation_for, epsilon_of
from wocbots.privacy.encrypted_sums import LONGEST
from wocbots.store.store import Store
from wocbots.training.hidden_labels.holder_side import LabelHolder, Noise
from wocbots.training.hidden_labels.shares import rho_by_agent, rho_by_stage, rows_worth

T = TypeVar("T")

STRONGEST = 30  # log-odds; a wilder answer would swamp every other agent's covariance
STAGE_SECONDS = 3600  # a node that has died is found out much sooner
WORTH_A_NOTE = 0.8  # of its rows, or less, that a party's are worth with the noise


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
    """What both learners below share: calling the parties at once, and placing their opinions among all the rows."""

    def __init__(self, parties: Sequence[TrainingParty], rows: OutOfFold, bridge: LoopBridge) -> None:
        self._parties = list(parties)
        self._held_back = rows.holdout.folds == HELD_BACK
        self._bridge = bridge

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
            name: _placed(said, shown[name], self._held_back.sum(), f"The second thought of {name}")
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
        return {
            name: _placed(
                said.get(name, np.zeros(0)), party.rows, len(request.held_back), f"The opinion of {name}"
            )
            for party, said in self._ask(request, call).items()
            for name in party.among(request.agents)
        }


class InHouseLearner(NodeLearner):
    """Sends each party the labels of the rows that it holds."""

    sees_labels = True

    def learn(self, request: StageRequest) -> dict[str, Floats]:
        def learn(party: TrainingParty) -> Awaitable[Mapping[str, Floats]]:
            assert party.node.access is Access.IN_HOUSE, "only an in-house party may be sent labels"
            return party.calls.learn(request.take(party.among(request.agents), party.rows), party.sent)

        return self._opinions(request, learn)


class HiddenLabelLearner(NodeLearner):
    """Answers each party's encrypted sums of labels, with noise.

    A party whose sums are refused is left out, and is sent nothing more.
    """

    sees_labels = False

    def __init__(
        self,
        parties: Sequence[TrainingParty],
        rows: OutOfFold,
        bridge: LoopBridge,
        crowd: Crowd,
        store: Store,
        noise: Noise,
    ) -> None:
        super().__init__(parties, rows, bridge)
        self._labels = rows.labels
        self._stages = len(rows.holdout.opinions)
        self._store = store
        self._noise = noise
        heard = [agent for agent in crowd.agents if agent.name not in crowd.saw_labels]
        assert crowd.epsilon is not None
        self._rho = rho_by_agent(crowd.epsilon, [*heard, *self.agents])  # for all of an agent's stages
        self._refusals: dict[str, str] = {}  # by party
        self._spent = 0.0

    @property
    def epsilon(self) -> float | None:
        """Return what this training has cost. Answers given before cost 0, and it is None if no party took part."""
        if self._spent:
            return epsilon_of(self._spent)
        return 0.0 if self._parties else None

    @property
    def notes(self) -> list[str]:
        return [*self._refusals.values(), *filter(None, map(self._cost_of_noise, self._parties))]

    def learn(self, request: StageRequest) -> dict[str, Floats]:
        sent = self._ask(request, lambda party: party.calls.sum_labels(self._sums_request(party, request)))
        exact = {
            party: self._decrypted(party, party.among(request.agents), sums) for party, sums in sent.items()
        }
        answers = {
            party: self._answers(party, request, exact[party]) for party in exact if party in self._parties
        }
        return self._opinions(
            request, lambda party: party.calls.learn_from_sums(request.version, answers[party])
        )

    @cached_property
    def _holder(self) -> LabelHolder:
        """Return the holder of the key, which is made on the training's thread, and only if it is needed."""
        return LabelHolder(self._labels, self._keep_first, self._noise)

    def _costs(self, party: TrainingParty, request: StageRequest) -> dict[str, float]:
        """Return the rho of this stage, for each of the party's agents that is in the request."""
        rows = len(self._learned(party))
        return {
            agent.name: rho_by_stage(self._rho[agent.name], rows, self._stages_of(agent))[request.stage]
            for agent in party.agents
            if agent.name in request.agents
        }

    def _stages_of(self, agent: Agent) -> int:
        return 1 if agent.solitary else self._stages

    def _sums_request(self, party: TrainingParty, request: StageRequest) -> SumsRequest:
        deviations = {name: deviation_for(rho, LONGEST) for name, rho in self._costs(party, request).items()}
        own = request.take(list(deviations), party.rows)
        given = own.heard or EncryptedRows(
            party.sent, own.held_back, self._holder.encrypted(self._learned(party))
        )
        return SumsRequest(request.version, request.stage, request.recipe.stages, deviations, given)

    def _decrypted(
        self, party: TrainingParty, agents: Collection[str], sent: Sequence[tuple[str, Sums]]
    ) -> dict[str, tuple[bytes, Ints]]:
        """Return each agent's question and exact sums. If any is refused, the party gets an answer to none."""
        try:
            if [name for name, _ in sent] != list(agents):
                raise InputError("its sums are not one set for each of the agents asked")
            return {name: (sums.question, self._holder.decrypted(sums)) for name, sums in sent}
        except InputError as error:
            self._refusals[party.name] = f"{party.name} was left out, because {error}."
            self._parties = [each for each in self._parties if each.name != party.name]
            return {}

    def _answers(
        self, party: TrainingParty, request: StageRequest, exact: Mapping[str, tuple[bytes, Ints]]
    ) -> dict[str, Ints]:
        rows, costs = self._learned(party), self._costs(party, request)
        return {name: self._holder.answer(party.name, rows, *exact[name], rho) for name, rho in costs.items()}

    def _keep_first(self, key: bytes, party: str, rho: float, answers: Ints) -> Ints:
        kept, is_new = self._bridge.wait_for(self._store.keep_label_answers(key, party, rho, answers))
        if is_new:
            self._spent += rho
        return kept

    def _learned(self, party: TrainingParty) -> Ints:
        return party.rows[~self._held_back[party.rows]]

    def _cost_of_noise(self, party: TrainingParty) -> str | None:
        labels = self._labels[self._learned(party)]
        rows, rate = len(labels), float(labels.mean())
        worth = min(
            rows_worth(rows, rate, len(each.columns), self._rho[each.name], self._stages_of(each))
            for each in party.agents
        )
        if worth > WORTH_A_NOTE * rows:
            return None
        return (
            f"The noise that hides the labels makes the {rows:,} rows that {party.name} learned from worth about "
            f"{worth:,.0f}. More rows, fewer columns or a much greater --epsilon would cost it less."
        )


def _placed(opinion: Floats, places: Ints, rows: int, what: str) -> Floats:
    """Return a party's opinion at these places among the rows, with NaN at the others."""
    placed = np.full(rows, np.nan, np.float32)
    placed[places] = reshaped(opinion, what, len(places)).clip(-STRONGEST, STRONGEST)
    return placed
