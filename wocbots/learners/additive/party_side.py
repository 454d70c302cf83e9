"""A party's side of the protocol: it adds up labels that it can't read, and learns from the noisy answers."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from wocbots.crowd.agent import Agent, ExternalModel, Model
from wocbots.crowd.hearing import Heard
from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Table
from wocbots.data.columns.column import Column
from wocbots.errors import InputError
from wocbots.learners.additive.asked import NoisySums, Question
from wocbots.learners.additive.learner import Stage, SumsLearner
from wocbots.learners.additive.messages import Answer, Briefing, Sums
from wocbots.learners.cancellation import stop_if_cancelled
from wocbots.privacy.encrypted_sums import Weighting

AddUp = Callable[[bytes, Sequence[Weighting], Ints], list[bytes]]  # a `LabelAdder`
Applied = tuple[Question, list[Weighting]]  # a question, and its coefficients on some rows


class Seal(Protocol):
    """Hides a question from the aggregator, which keeps it for the party."""

    def close(self, question: Question) -> bytes: ...

    def open(self, sealed: bytes) -> Question: ...


class HiddenTraining:
    """One party's agents in one run. An `external` model that needs no labels gives a lone agent's first opinions."""

    def __init__(
        self,
        agents: Sequence[Agent],
        columns: Sequence[Column],
        table: Table,
        learned: int,
        add_up: AddUp,
        seal: Seal,
        external: ExternalModel | None = None,
        ids: Ints | None = None,
    ) -> None:
        named = {column.name: column for column in columns}
        self._learners = {
            agent.name: SumsLearner(
                [named[name] for name in agent.columns], table, learned, ids, agent.constraints
            )
            for agent in agents
        }
        self._table, self.external = table, external
        self._add_up, self._seal = add_up, seal
        self._stages: dict[str, Stage] = {}  # those that agents have begun
        # Each agent's questions at the stage or step that it has begun, by their sealed form and their rows.
        self._applied: defaultdict[str, dict[tuple[bytes, bytes], Applied]] = defaultdict(dict)

    @property
    def models(self) -> dict[str, Model]:
        models = {name: learner.model for name, learner in self._learners.items()}
        return (
            {name: replace(model, first=None) for name, model in models.items()} if self.external else models
        )

    def survey_sums(self, agent: str, step: int, briefing: Briefing) -> list[Sums]:
        """Return the sums of one step of the agent's survey, as `sums` does for a stage."""
        stop_if_cancelled()
        learner, offer = self._learners[agent], briefing.offer
        learner.fractions, self._applied[agent] = briefing.fractions, {}
        asked = learner.ask_survey(step, briefing, offer) if offer else None
        return self._all_sums(agent, briefing, asked)

    def sums(self, agent: str, briefing: Briefing, heard: Heard | None) -> list[Sums]:
        """Return the sums of each earlier question's changes, and then those of a question about the new rows."""
        stop_if_cancelled()
        learner, offer = self._learners[agent], briefing.offer
        if self.external:
            briefing.fractions.target.require_yes_or_no("A node with --probability")
        stage = learner.begin(briefing, heard.pooled, heard.by(agent)) if heard else learner.begin(briefing)
        self._stages[agent], self._applied[agent] = stage, {}
        asked = learner.ask(stage, self.evidence(agent, briefing.earlier), offer) if offer else None
        return self._all_sums(agent, briefing, asked)

    def learn_survey(self, answers: Mapping[str, Sequence[Answer]]) -> None:
        """Take in all of each agent's answers at one step of its survey, old and new."""
        for agent, learner in self._learners.items():
            if own := answers.get(agent):
                learner.learn_survey(self._opened(agent, own))

    def learn(self, answers: Mapping[str, Sequence[Answer]]) -> dict[str, Floats]:
        """Learn the stage that each agent has begun from all of its answers, old and new, and return the opinions."""
        opinions = {}
        for agent, own in answers.items():
            if agent not in self._stages:
                raise InputError(f"There are answers for {agent}, which has sent no sums.")
            evidence = self.evidence(agent, own)
            learner, stage = self._learners[agent], self._stages.pop(agent)
            self._applied.pop(agent, None)
            opinions[agent] = learner.learn(stage, evidence)
            if self.external and learner.stages_learned == 1:
                opinions[agent] = self.external.by_fold(self._table, stage.inputs.T).mean(axis=0)
        return opinions

    def evidence(self, agent: str, answers: Sequence[Answer]) -> list[NoisySums]:
        """Return what the answers say of this run's rows, at the stage that the agent has begun or in its survey."""
        return [sums for _, sums in self._opened(agent, answers)]

    def _opened(self, agent: str, answers: Sequence[Answer]) -> list[tuple[Question, NoisySums]]:
        applied = (self._apply(agent, each.question, each.rows) for each in answers)
        return [
            (question, question.evidence(weightings, answer))
            for (question, weightings), answer in zip(applied, answers, strict=True)
        ]

    def _apply(self, agent: str, sealed: bytes, rows: Ints) -> Applied:
        """Open a question and apply it to these rows, once for each stage."""
        if (key := (sealed, rows.tobytes())) not in self._applied[agent]:
            stop_if_cancelled()
            inputs = self._stages[agent].named if agent in self._stages else self._learners[agent].named
            if np.any(rows >= len(next(iter(inputs.values())))):
                raise InputError("An answer is about a row that this training does not have.")
            question = self._seal.open(sealed)
            self._applied[agent][key] = question, question.weightings(inputs, rows)
        return self._applied[agent][key]

    def _all_sums(self, agent: str, briefing: Briefing, asked: tuple[Question, Ints] | None) -> list[Sums]:
        def summed(sealed: bytes, rows: Ints, labels: bytes, expected: Ints | None = None) -> bytes:
            question, weightings = self._apply(agent, sealed, rows)
            by_output = np.atleast_2d(np.zeros(question.surplus.shape, int) if expected is None else expected)
            size = len(labels) // len(by_output)
            sums = [
                each
                for start, less in zip(range(0, len(labels), size), by_output, strict=True)
                for each in self._add_up(labels[start : start + size], weightings, less)
            ]
            return b"".join(sums[place] for place in question.order)

        found = [
            Sums(summed(each.question, each.rows, each.changes)) for each in briefing.earlier if each.changes
        ]
        if asked and (offer := briefing.offer):
            question, expected = asked
            sealed = self._seal.close(question)
            found.append(Sums(summed(sealed, offer.rows, offer.labels, expected), sealed, question.step))
        return found
