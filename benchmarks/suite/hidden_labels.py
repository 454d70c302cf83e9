"""Parties that learn without a label: their accuracy, and how well one of them can guess its training labels.

The sums are taken in the clear, since the encrypted ones equal them. The noise and the pipeline are the product's.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.stats import rankdata

from benchmarks.suite.tables import Split, scores
from wocbots.casting import CrowdSpec, Role, plan_agents
from wocbots.crowd.answers import Batch
from wocbots.crowd.arena.policies import Policies
from wocbots.crowd.crowd import Settings
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.rules.deliberate.revision import labelled_opinions, reweighed
from wocbots.crowd.rules.deliberate.second_thoughts import heard_before
from wocbots.crowd.rules.outcomes import Reported
from wocbots.crowd.tally import Verdicts, tally
from wocbots.data.arrays import sigmoid
from wocbots.data.cells import take
from wocbots.data.columns.column import Labels
from wocbots.data.columns.parsing import parse
from wocbots.learners.additive.learner import SumsLearner
from wocbots.learners.learner import HELD_BACK, StageRequest
from wocbots.privacy.budget import EPSILON, EPSILONS, deviation_for
from wocbots.privacy.encrypted_sums import LONGEST, plain_sums
from wocbots.privacy.noise import with_noise
from wocbots.training.folds import assign_folds
from wocbots.training.hidden_labels.shares import rho_by_agent, rho_by_stage
from wocbots.training.pipeline import Pipeline, empty_crowd

MORE_WEIGHT = 0, 0.5, 1, 2, 4, 8, 16
STRETCHES, STEPS = (1, 1.5, 2.5), (0.5, 1, 2)
NO_NOISE = EPSILONS[1]  # at which a sum's noise is a few thousandths of what one label adds


class HiddenCrowd:
    """A split's parties, trained in this process, with a record of all that each was sent.

    A party holds the rows in which it has a cell. `parties` gives each one's columns, in place of the split's.
    """

    sees_labels = False

    def __init__(self, split: Split, epsilon: float, parties: Sequence[list[str]] = ()) -> None:
        planned = plan_agents(split.train, CrowdSpec([Role(each) for each in parties or split.parties]), ())
        table, labels = parse(split.train, planned.columns), split.train_labels == 1
        crowd = empty_crowd(Settings(), Labels("y", "0", "1"), "id").with_schema(
            columns=tuple(planned.columns)
        )
        ids = [str(each) for each in split.train.index]
        rows = assign_folds(crowd, ids, np.zeros(len(ids), int), labels, hides_labels=True)
        self._learned = rows.holdout.folds != HELD_BACK
        self._labels, self._split = labels[self._learned], split
        self._rho = rho_by_agent(epsilon, [replace(agent, party=agent.name) for agent in planned.agents])
        self._held = {
            agent.name: split.train[list(agent.columns)].notna().any(axis=1).to_numpy()
            for agent in planned.agents
        }
        self._learners = {
            agent.name: SumsLearner(
                [each for each in planned.columns if each.name in agent.columns],
                take(table, self._held[agent.name]),
                self._learned[self._held[agent.name]],
            )
            for agent in planned.agents
        }
        self._answered, self._beliefs = defaultdict(list), {}
        self.agents = planned.agents
        trained = Pipeline([self]).train(crowd, rows)
        self.crowd, self._out_of_fold = trained.crowd, trained.out_of_fold
        self._runner = LocalRunner(self.crowd, {name: each.model for name, each in self._learners.items()})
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
            reweighed(self.crowd, self._out_of_fold, labelled_opinions(self.crowd, [report])).suspended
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
        thoughts = np.nansum(self._out_of_fold.final.opinions[1, others], axis=0)[self._learned]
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
        for name in request.agents:
            held = self._held[name]
            labels, heard = self._labels[held[self._learned]], request.heard
            rho = rho_by_stage(self._rho[name], len(labels), request.recipe.stages)[request.stage]
            learner, deviation = self._learners[name], deviation_for(rho, LONGEST)
            question = learner.ask(
                deviation, *((heard.pooled[held], heard.by(name)[:, held]) if heard else ())
            )
            answers = with_noise(plain_sums(question.weightings, labels), deviation)
            opinions[name] = np.full(len(held), np.nan, np.float32)
            opinions[name][held] = learner.learn(question, answers)
            self._answered[name].append((question.weightings, answers, deviation))
            self._beliefs[name] = question.offsets + opinions[name][held & self._learned]
        return opinions


def likeliest_labels(beliefs: np.ndarray, answered: list) -> np.ndarray:
    """Each row's log-odds, moved from what was believed of it as little as makes all the sums come out right.

    This is the reconstruction of least relative entropy, with each sum trusted as far as its noise allows.
    """
    rows = np.hstack([each.coefficients[each.cells] for asked, _, _ in answered for each in asked]) / LONGEST
    sums = np.concatenate([answers for _, answers, _ in answered]) / LONGEST
    noise = np.concatenate(
        [np.full(len(answers), (deviation / LONGEST) ** 2) for _, answers, deviation in answered]
    )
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
