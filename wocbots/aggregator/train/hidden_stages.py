"""The stages of a training with hidden labels, carried to the parties' nodes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wocbots.aggregator.nodes.node import Call, ask_all
from wocbots.aggregator.train.remote_stages import STAGE_SECONDS, NodeTrainer, RemoteStages
from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Floats, Ints
from wocbots.errors import InputError, StateError
from wocbots.learners.additive.messages import Sums
from wocbots.learners.rethinking import Rethink
from wocbots.learners.stage import HELD_BACK, StageRequest
from wocbots.privacy.budget import deviation_for, epsilon_of
from wocbots.privacy.encrypted_sums import LONGEST
from wocbots.rpc.messages.fields import pack
from wocbots.rpc.messages.stage_requests import pack_heard
from wocbots.store.store import Store
from wocbots.training.hidden_labels.holder_side import LabelHolder
from wocbots.training.hidden_labels.pipeline import HiddenPipeline
from wocbots.training.hidden_labels.shares import rho_by_agent, rho_by_stage, rows_worth
from wocbots.training.pipeline import Trained, Walker, remove_agents
from wocbots.training.walk import TrainingWalk
from wocbots.v1 import agent_pb2 as pb

WORTH_A_NOTE = 0.8  # of its rows, or less, that a party's are worth with the noise


class AllLeftOutError(StateError):
    """Every party's sums were refused."""


class HiddenStages:
    """Runs on the training's thread. A party whose sums are refused is left out, and is sent nothing more."""

    def __init__(
        self,
        parties: Sequence[NodeTrainer],
        rows: OutOfFold,
        remote: RemoteStages,
        walker: Walker,
        store: Store,
    ) -> None:
        self._parties = parties
        self._rows = rows
        self._remote = remote
        self._walker = walker
        self._store = store
        self._holder = LabelHolder(rows.labels, self._keep_first)
        self._refused: dict[str, str] = {}  # by party: why
        self._rho: dict[str, float] = {}  # by agent, for all its stages
        self._spent = 0.0

    @property
    def epsilon(self) -> float:
        """What this training has cost, which is nothing for answers that had been given before."""
        return epsilon_of(self._spent) if self._spent else 0.0

    @property
    def notes(self) -> list[str]:
        left_out = [f"{party} was left out, because {reason}." for party, reason in self._refused.items()]
        return [*left_out, *filter(None, (self._cost_of_noise(each) for each in self._heeded))]

    def train(self, crowd: Crowd, epsilon: float, progress: Callable[[str], object]) -> Trained:
        newcomers = [agent for each in self._parties for agent in each.agents]
        newcomers.sort(key=lambda agent: agent.name)
        heard = [agent for agent in crowd.agents if crowd.never_saw_labels(agent.name)]
        self._rho = rho_by_agent(epsilon, [*heard, *newcomers])
        trained = HiddenPipeline(self._learn, progress, self._walk, self._rethink).train(
            crowd, self._rows, newcomers
        )
        if not self._refused:
            return trained
        kept = [not self._is_refused(agent) for agent in trained.crowd.agents]
        without = {
            party: said[:, kept] for party, said in trained.without.items() if party not in self._refused
        }
        names = [agent.name for agent in newcomers if self._is_refused(agent)]
        return replace(remove_agents(trained.crowd, trained.out_of_fold, names), without=without)

    @property
    def _heeded(self) -> list[NodeTrainer]:
        return [each for each in self._parties if each.party not in self._refused]

    def _is_refused(self, agent: Agent) -> bool:
        return agent.party in self._refused and agent.name in self._newcomers

    @property
    def _newcomers(self) -> set[str]:
        return {agent.name for each in self._parties for agent in each.agents}

    def _learn(self, request: StageRequest) -> dict[str, Floats]:
        costs = {each.node: self._costs(each, request) for each in self._heeded}
        asked = [each for each in self._heeded if costs[each.node]]
        questions = [self._question(each, request, costs[each.node]) for each in asked]
        sums = self._ask("SumLabels", asked, questions)
        exact = {
            each.node: self._decrypted(each, costs[each.node], sent)
            for each, sent in zip(asked, sums, strict=True)
        }
        if not self._heeded:
            raise AllLeftOutError(f"Training stopped, and the crowd is as it was. {' '.join(self.notes)}")
        asked = [each for each in asked if each.party not in self._refused]
        answers = [self._answers(each, request, costs[each.node], exact[each.node]) for each in asked]
        silence = np.full(len(request.folds), np.nan, np.float32)
        opinions = {} if request.stage else dict.fromkeys(request.agents, silence)
        for each, said in zip(asked, self._ask("LearnFromSums", asked, answers), strict=True):
            opinions |= each.opinions(list(costs[each.node]), said, len(request.folds))
        return opinions

    def _costs(self, party: NodeTrainer, request: StageRequest) -> dict[str, float]:
        """The rho of this stage, for each of the party's agents that is in the request."""
        rows = len(self._learned(party))
        return {
            agent.name: rho_by_stage(self._rho[agent.name], rows, self._stages(agent))[request.stage]
            for agent in party.agents
            if agent.name in request.agents
        }

    def _stages(self, agent: Agent) -> int:
        return 1 if agent.solitary else len(self._rows.holdout.opinions)

    def _question(
        self, party: NodeTrainer, request: StageRequest, costs: Mapping[str, float]
    ) -> pb.SumLabelsRequest:
        message = pb.SumLabelsRequest(
            agents=costs, version=request.version, stage=request.stage, stages=request.recipe.stages
        )
        message.deviations.extend(deviation_for(rho, LONGEST) for rho in costs.values())
        if request.heard:
            pack_heard(request.heard.take(list(costs), party.rows), message)
            return message
        labels = self._holder.encrypted(self._learned(party))
        message.ids.extend(party.ids)
        message.times, message.target = party.times, party.own_name_for(self._remote.target, costs)
        message.held_back = pack(request.folds[party.rows] == HELD_BACK, "?")
        message.key, message.labels = labels.key, labels.ciphertexts
        return message

    def _decrypted(
        self, party: NodeTrainer, agents: Collection[str], sent: pb.SumLabelsResponse
    ) -> dict[str, tuple[bytes, Ints]]:
        """Each agent's question and exact sums. If any is refused, the party gets an answer to none."""
        try:
            if [each.agent for each in sent.sums] != list(agents):
                raise InputError("its sums are not one set for each of the agents asked")
            return {
                each.agent: (each.question, self._holder.decrypted(Sums(each.ciphertexts, each.question)))
                for each in sent.sums
            }
        except InputError as error:
            self._refused[party.party] = str(error)
            return {}

    def _answers(
        self,
        party: NodeTrainer,
        request: StageRequest,
        costs: Mapping[str, float],
        exact: Mapping[str, tuple[bytes, Ints]],
    ) -> pb.LearnFromSumsRequest:
        answer = partial(self._holder.answer, party.party, self._learned(party))
        noisy = {name: pack(answer(*exact[name], rho), "<i8") for name, rho in costs.items()}
        return pb.LearnFromSumsRequest(version=request.version, answers=noisy)

    def _keep_first(self, key: bytes, party: str, rho: float, answers: Ints) -> Ints:
        write = self._store.write(lambda file: file.label_answers.keep_first(key, party, rho, answers))
        kept, is_new = self._remote.on_loop(write)
        self._spent += rho * is_new
        return kept

    def _ask(self, method: str, parties: Sequence[NodeTrainer], requests: Sequence[object]) -> list[Any]:
        async def ask() -> list[Any]:
            pairs = zip(parties, requests, strict=True)
            calls = [
                Call(each.node, each.party, getattr(each.node.stub, method)(sent)) for each, sent in pairs
            ]
            return await ask_all(calls, STAGE_SECONDS)

        return self._remote.on_loop(ask())

    def _walk(self, crowd: Crowd, newcomers: Collection[str]) -> TrainingWalk:
        staying = tuple(agent for agent in crowd.agents if not self._is_refused(agent))
        return self._walker(
            replace(crowd, agents=staying), [each.name for each in staying if each.name in newcomers]
        )

    def _rethink(self, request: Rethink) -> dict[str, Floats]:
        heeded = {agent.name for each in self._heeded for agent in each.agents}
        heard = {name: inputs for name, inputs in request.heard.items() if name in heeded}
        return self._remote.rethink(replace(request, heard=heard))

    def _learned(self, party: NodeTrainer) -> Ints:
        return party.rows[self._rows.holdout.folds[party.rows] != HELD_BACK]

    def _cost_of_noise(self, party: NodeTrainer) -> str:
        labels = self._rows.labels[self._learned(party)]
        rows, rate = len(labels), float(labels.mean())
        worth = min(
            rows_worth(rows, rate, len(each.columns), self._rho[each.name], self._stages(each))
            for each in party.agents
        )
        return (
            f"The noise that hides the labels makes the {rows:,} rows that {party.party} learned from worth about "
            f"{worth:,.0f}. More rows, fewer columns or a much greater --epsilon would cost it less."
        ) * (worth <= WORTH_A_NOTE * rows)
