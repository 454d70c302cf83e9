"""A party's side of the protocol: it adds up labels that it can't read, and learns from the noisy answers."""

import hmac
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from wocbots.crowd.agent import Agent, ExternalModel, Model
from wocbots.crowd.hearing import Heard
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Table
from wocbots.data.columns.column import Column
from wocbots.errors import InputError
from wocbots.learners.additive.learner import Question, SumsLearner
from wocbots.learners.additive.messages import EncryptedLabels, Sums
from wocbots.learners.cancellation import stop_if_cancelled
from wocbots.privacy.encrypted_sums import encrypted_sums


class HiddenTraining:
    """One party's agents. An `external` model that needs no labels gives a lone agent's first opinions."""

    def __init__(
        self,
        agents: Sequence[Agent],
        columns: Sequence[Column],
        table: Table,
        learned: Bools,
        labels: EncryptedLabels,
        secret: bytes,
        external: ExternalModel | None = None,
    ) -> None:
        named = {column.name: column for column in columns}
        self._learners = {
            agent.name: SumsLearner([named[name] for name in agent.columns], table, learned)
            for agent in agents
        }
        self._table, self._labels, self.external = table, labels, external
        self._learned, self._secret = learned, secret
        self._open: dict[str, tuple[Question, Ints]] = {}  # each with the order in which its sums were sent

    @property
    def models(self) -> dict[str, Model]:
        models = {name: learner.model for name, learner in self._learners.items()}
        return (
            {name: replace(model, first=None) for name, model in models.items()} if self.external else models
        )

    def sums(self, agent: str, deviation: float, heard: Heard | None) -> Sums:
        stop_if_cancelled()
        learner = self._learners[agent]
        question = learner.ask(deviation, heard.pooled, heard.by(agent)) if heard else learner.ask(deviation)
        name, seed = _digests(question, self._secret)
        sums = encrypted_sums(self._labels.key, self._labels.ciphertexts, question.weightings)
        order = np.random.default_rng(int.from_bytes(seed)).permutation(len(sums))
        self._open[agent] = question, order
        return Sums(b"".join(sums[place] for place in order), name)

    def learn(self, answers: Mapping[str, Ints]) -> dict[str, Floats]:
        opinions = {}
        for agent, shuffled in answers.items():
            question, order = self._open.pop(agent, (None, ()))
            if question is None or len(shuffled) != len(order):
                raise InputError(f"The answers for {agent} are not those to the sums that it sent.")
            opinions[agent] = self._learners[agent].learn(question, shuffled[np.argsort(order)])
            if self.external and not question.stage:
                opinions[agent] = self.external.by_fold(self._table, question.inputs.T).mean(axis=0)
        return opinions


def _digests(question: Question, secret: bytes) -> tuple[bytes, bytes]:
    """Return a name for the question, and a seed that shuffles its sums. Both are the same when it is asked again.

    They are keyed with the party's secret, or the aggregator could confirm a guess at every row's bin.
    A later stage may want the very same sums, and needs fresh answers, since it takes them for new evidence.
    """
    digest = hmac.new(secret, b"wocbots question" + bytes([question.stage]), "sha512")
    for each in question.weightings:
        digest.update(
            repr(each.coefficients.shape).encode() + each.coefficients.tobytes() + each.cells.tobytes()
        )
    return digest.digest()[:32], digest.digest()[32:]
