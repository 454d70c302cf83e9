"""Parties that learn without a label: their accuracy, and how well one of them can guess its training labels.

The sums are taken in the clear, since the encrypted ones equal them. The noise and the pipeline are the product's.
"""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.stats import rankdata

from benchmarks.harness.tables import Split, scores
from wocbots.casting import CrowdSpec, Role, plan_agents
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import Batch
from wocbots.crowd.arena.policies import Policies
from wocbots.crowd.crowd import Settings
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.rules.deliberate.revision import Baseline, labelled_opinions, reweighed
from wocbots.crowd.rules.deliberate.second_thoughts import heard_before
from wocbots.crowd.rules.outcomes import Reported
from wocbots.crowd.tally import Verdicts, tally
from wocbots.data.arrays import sigmoid
from wocbots.data.cells import Categories, take
from wocbots.data.columns.column import Labels
from wocbots.data.columns.parsing import parse
from wocbots.data.labels.sampling import UNSTATED, Sampling
from wocbots.learners.additive.asked import NoisySums, Question
from wocbots.learners.additive.limits import FEW_NAMES, count_names
from wocbots.learners.additive.messages import Answer
from wocbots.learners.additive.party_side import HiddenTraining
from wocbots.learners.learner import HeldBackRows, StageRequest
from wocbots.privacy.budget import EPSILON, EPSILONS, MAX_EPSILON, rho_of
from wocbots.privacy.encrypted_sums import CIPHERTEXT_BYTES, LONGEST, Weighting, plain_sums
from wocbots.privacy.ledger import Entry
from wocbots.privacy.noise import Noise, with_noise
from wocbots.targets.registry import target_for
from wocbots.training.folds import assign_folds
from wocbots.training.hidden_labels.coverage import held_back_before
from wocbots.training.hidden_labels.holder_side import LabelHolder
from wocbots.training.hidden_labels.spending import MONTH, Member, Spending, Terms
from wocbots.training.pipeline import Pipeline, empty_crowd

MORE_WEIGHT = 0, 0.5, 1, 2, 4, 8, 16
STRETCHES, STEPS = (1, 1.5, 2.5), (0.5, 1, 2)
YES_OR_NO = Labels("y", "0", "1")
NO_NOISE = EPSILONS[1]  # at which a sum's noise is a few thousandths of what one label adds


class InTheClear:
    """Stands in for the encryption and the seal. A number takes as many bytes as its ciphertext would."""

    def encrypt(self, labels: np.ndarray) -> list[bytes]:
        return [each.to_bytes(CIPHERTEXT_BYTES, "little", signed=True) for each in labels.tolist()]

    def decrypt(self, sums: bytes) -> np.ndarray:
        return np.frombuffer(sums, np.uint8).reshape(-1, CIPHERTEXT_BYTES)[:, :8].copy().view("<i8")[:, 0]

    def add_up(self, labels: bytes, weightings: Sequence[Weighting], expected: np.ndarray) -> list[bytes]:
        return self.encrypt(plain_sums(weightings, self.decrypt(labels)).round().astype(int) - expected)

    def close(self, question: Question) -> bytes:
        return pickle.dumps(question)

    def open(self, sealed: bytes) -> Question:
        return pickle.loads(sealed)


CLEAR = InTheClear()


class HiddenCrowd:
    """A split's parties, trained in this process, with a record of all that each was sent.

    A party holds the rows in which it has a cell. `parties` gives each one's columns, in place of the split's.
    To retrain, give the last crowd's `entries`, and the `month` that it is now. With other `labels` than yes or no,
    the split's are numbers or the places of classes.
    """

    sees_labels = False

    def __init__(
        self,
        split: Split,
        epsilon: float,
        parties: Sequence[list[str]] = (),
        entries: Sequence[Entry] = (),
        month: int = 0,
        sampling: Sampling = UNSTATED,
        noise: Noise | None = None,
        labels: Labels = YES_OR_NO,
        constraints: Mapping[str, str] | None = None,
    ) -> None:
        spec = CrowdSpec([Role(each) for each in parties or split.parties], constraints=constraints or {})
        planned = plan_agents(split.train, spec, ())
        self._table, self._labels = (
            parse(split.train, planned.columns),
            target_for(labels).typed(split.train_labels),
        )
        self.agents, self.entries, self._split, self._columns = (
            planned.agents,
            list(entries),
            split,
            planned.columns,
        )
        crowd = empty_crowd(Settings(), labels, "id").with_schema(columns=tuple(planned.columns))
        ids = [str(each) for each in split.train.index]
        before = held_back_before(entries, ids, sampling)
        rows = assign_folds(
            crowd, ids, np.zeros(len(ids), int), self._labels, sampling, hides_labels=True, held_before=before
        )
        self._held = {
            agent.name: np.flatnonzero(split.train[list(agent.columns)].notna().any(axis=1))
            for agent in self.agents
        }
        rho = rho_of(epsilon) / len(self.agents)
        many = [each.name for each in self.agents if self._has_many_names(each)]
        members = [Member(each.name, "", [each], self._held[each.name], rho, many) for each in self.agents]
        terms = Terms("y", epsilon, max(epsilon, MAX_EPSILON), month * MONTH, sampling.group_column, labels)
        self.spending = Spending(entries, rows, members, terms)
        self.holder = LabelHolder(self.spending, CLEAR, noise or with_noise, self.entries.extend)
        self._parties, self._answered, self._beliefs = {}, {}, {}
        self._held_back = rows.holdout.folds < 0
        self.trained = Pipeline([self], measures_parties=not crowd.target.has_classes).train(crowd, rows)
        self.crowd, self._out_of_fold = self.trained.crowd, self.trained.out_of_fold
        self._runner = LocalRunner(
            self.crowd, {name: each.models[name] for name, each in self._parties.items()}
        )
        self._test = Batch(len(split.test), (), parse(split.test, planned.columns))

    def verdicts(self, *away: str) -> Verdicts:
        return tally(self.crowd, self._runner.hold_round(replace(self._test, without=away))).verdicts

    def probability(self, *away: str) -> np.ndarray:
        return self.verdicts(*away).probability

    def suspended(self, *away: str, liar: str = "") -> set[str]:
        """Whom the audit suspends on the test rows' outcomes. A liar says the opposite of what it thinks."""
        agents = (
            replace(each, policies=Policies(truth="deceiving")) if each.name == liar else each
            for each in self.crowd.agents
        )
        runner = replace(self._runner, crowd=replace(self.crowd, agents=tuple(agents)))
        transcript, numbers = runner.hold_round(replace(self._test, without=away)), np.arange(self._test.rows)
        report = Reported(self.crowd.version, transcript, [], numbers, numbers, self._split.test_labels == 1)
        return set(
            reweighed(
                self.crowd,
                Baseline(self.crowd.trust.pool, self._out_of_fold),
                labelled_opinions(self.crowd, [report]),
            ).suspended
        )

    def attack(self, name: str) -> tuple[np.ndarray, float]:
        """The ROC AUC of each of that party's guesses at the labels that it learned from, and at those of new rows.

        Others' second thoughts are fitted to those same labels, so it also tries giving them more weight.
        A small table's opinions are timid, so it tries stretching them, and going further toward its sums.
        """
        transcript = self._runner.hold_round(self._test)
        (heard,) = (each for each in heard_before(2, self.crowd, transcript) if name in each.places)
        on_new_rows = heard.pooled + np.nan_to_num(transcript.by_author()[name][2])
        others = [agent.name != name for agent in self.crowd.agents]
        thoughts = np.nansum(self._out_of_fold.final.opinions[1, others], axis=0)
        starts = [beliefs := self._beliefs[name]]
        for stretch in STRETCHES:
            bolder = beliefs.mean() + stretch * (beliefs - beliefs.mean())
            moves = likeliest_labels(bolder, self._answered[name]) - bolder
            starts += [bolder + step * moves for step in STEPS]
        guesses = (start + more * thoughts for start in starts for more in MORE_WEIGHT)
        return (
            np.array([roc_auc(self._labels, each) for each in guesses]),
            roc_auc(self._split.test_labels == 1, on_new_rows),
        )

    def gains(self) -> np.ndarray:
        """(parties, guesses): the ROC AUC on training rows, less that on new ones."""
        return np.array([np.subtract(*self.attack(agent.name)) for agent in self.crowd.agents])

    def learn(self, request: StageRequest) -> dict[str, np.ndarray]:
        opinions = {}
        for agent in (each for each in self.agents if each.name in request.agents):
            name, held = agent.name, self._held[agent.name]
            own = request.take([name], held)
            if not request.stage:
                self.holder.begin_run(name, is_last_pass=not request.held_back.any())
                table, learned, self._answered[name] = (
                    take(self._table, held),
                    int((~own.held_back).sum()),
                    [],
                )
                self._parties[name] = HiddenTraining(
                    [agent], self._columns, table, learned, CLEAR.add_up, CLEAR
                )
                self._survey(name, own)
            party = self._parties[name]
            sums = party.sums(name, self.holder.briefings(name, own)[name], own.heard)
            answers = self.holder.answers(name, request.stage, {name: sums})
            self._remember(name, answers[name])
            opinions[name] = np.full((*request.target.shape, len(request.held_back)), np.nan, np.float32)
            opinions[name][..., held] = party.learn(answers)[name]
            self._beliefs[name] = (request.heard.pooled if request.heard else 0) + np.nan_to_num(
                opinions[name]
            )
        return opinions

    def rethink(self, stage: int, heard: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        models = {name: self._parties[name].models[name] for name in heard}
        rows = HeldBackRows(models, self._table, self._held_back)
        return {name: rows.reading(name).second_thought(stage, each) for name, each in heard.items()}

    def _survey(self, name: str, request: StageRequest) -> None:
        party = self._parties[name]
        for step in self.holder.survey_steps(name):
            sums = party.survey_sums(
                name, step, self.holder.briefings(name, replace(request, stage=step))[name]
            )
            answers = self.holder.answers(name, step, {name: sums})
            party.learn_survey(answers)
            self._remember(name, answers[name])

    def _remember(self, name: str, answers: Sequence[Answer]) -> None:
        """Keep what a party has been told, for the attack."""
        held = self._held[name]
        self._answered[name] += [
            replace(each, rows=held[each.rows]) for each in self._parties[name].evidence(name, answers)
        ]

    def _has_many_names(self, agent: Agent) -> bool:
        held = self._held[agent.name]
        own = (self._table[name][held] for name in agent.columns)
        return any(count_names(each, held)[0] > FEW_NAMES for each in own if isinstance(each, Categories))


def likeliest_labels(beliefs: np.ndarray, answered: Sequence[NoisySums]) -> np.ndarray:
    """Each row's log-odds, moved from what was believed of it as little as makes all the sums come out right.

    This is the reconstruction of least relative entropy, with each sum trusted as far as its noise allows.
    """
    blocks = [np.zeros((len(beliefs), len(each.values))) for each in answered]
    for block, each in zip(blocks, answered, strict=True):
        block[each.rows] = each.weights[:, None] * np.hstack(
            [one.coefficients[one.cells] for one in each.weightings]
        )
    rows = np.hstack(blocks) / LONGEST
    sums = (
        np.concatenate(
            [
                each.values + each.base_rate * block.sum(axis=0)
                for each, block in zip(answered, blocks, strict=True)
            ]
        )
        / LONGEST
    )
    noise = np.concatenate([each.variances for each in answered]) / LONGEST**2
    whitening = np.linalg.inv(np.linalg.cholesky(rows.T @ rows / 5 + np.diag(noise))).T

    def dual(whitened: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = beliefs + rows @ (tilt := whitening @ whitened)
        value = np.logaddexp(0, log_odds).sum() - tilt @ sums + noise @ tilt**2 / 2
        return value, whitening.T @ (sigmoid(log_odds) @ rows - sums + noise * tilt)

    found = minimize(dual, np.zeros(len(sums)), jac=True, method="L-BFGS-B", options={"maxiter": 40})
    return beliefs + rows @ (whitening @ found.x)


def roc_auc(labels: np.ndarray, guess: np.ndarray) -> float:
    """From the ranks, since scikit-learn's checks would take most of the attack's time."""
    assert np.isfinite(guess).all() and 0 < labels.sum() < len(labels)
    return float((rankdata(guess)[labels].mean() - (labels.sum() + 1) / 2) / (~labels).sum())


def score_hidden(split: Split, epsilon: float) -> Iterator[dict[str, object]]:
    hidden, where = HiddenCrowd(split, epsilon), {"table": split.table, "seed": split.seed}
    yield {
        "model": (model := model_name(epsilon)),
        **where,
        **scores(split.test_labels, hidden.probability()),
    }
    for agent in hidden.crowd.agents if epsilon == EPSILON else ():
        yield {
            "model": f"{model}, one away",
            **where,
            **scores(split.test_labels, hidden.probability(agent.name)),
        }


def model_name(epsilon: float) -> str:
    return "hidden labels, " + ("no noise" if epsilon == NO_NOISE else f"ε = {epsilon:g}")
