"""Scoring verdicts that are a probability and a threshold."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wocbots.crowd.answers import Scores
from wocbots.crowd.pooling.confidence import EVEN, costs_of_mistakes
from wocbots.crowd.rules.registry import rules_named
from wocbots.data.arrays import Bools, Floats, Ints, entropy, probability_loss
from wocbots.reports.evaluation.classes import Classified
from wocbots.reports.evaluation.evaluation import EVERY_ROW, Rows, Words, ends
from wocbots.reports.evaluation.formats import counted_text
from wocbots.reports.page import Table, number
from wocbots.reports.terminal import percent
from wocbots.reports.training import scores_text
from wocbots.targets.measures import Figures
from wocbots.training.estimates import Estimate, accuracy_difference, log_loss_difference, ratio_of
from wocbots.training.roc_auc import Difference, roc_auc_difference, roc_auc_interval
from wocbots.training.scores import score


@dataclass(frozen=True)
class Confusion:
    """How many cases of each label got each verdict."""

    true_positives: float
    misses: float
    undecided_positives: float
    false_alarms: float
    true_negatives: float
    undecided_negatives: float


@dataclass(frozen=True)
class YesOrNo(Classified):
    """A verdict's probability is that of the positive label."""

    threshold: float

    template = "evaluation_yes_or_no.html"
    chief = "roc_auc"
    guessing = 0.5
    compared = "roc_auc", "accuracy", "log_loss"
    enough_cases = "{} cases of each label"

    @property
    def words(self) -> Words:
        return Words(self.unit.quantity, "probabilities", "were positive", "the share that was positive")

    @property
    def figures(self) -> Figures:
        return self.probability, ()

    @property
    def as_scored(self) -> Floats:
        return np.where(self.decided, self.probability, self.base_rate)

    @property
    def happened(self) -> Bools:
        return self.rows.values

    @property
    def called_positive(self) -> Bools:
        return self.probability >= self.threshold

    @property
    def right(self) -> Bools:
        return self.decided & (self.called_positive == self.happened)

    def accuracy_by_cost(self, among: Bools) -> float | None:
        if self.threshold == EVEN or not self.unit.is_probability:
            return None
        weights = self.weights * costs_of_mistakes(self.happened, self.threshold)
        return float(np.average(self.right[among], weights=weights[among]))

    @cached_property
    def scores(self) -> Scores:
        return self._scores(EVERY_ROW)

    @property
    def by_name(self) -> Mapping[str, float | None]:
        return vars(self.scores)

    @property
    def confusion(self) -> Confusion:
        calls = self.called_positive, self.decided & ~self.called_positive, ~self.decided
        sides = self.happened, ~self.happened
        return Confusion(*(self.weights[side & call].sum().item() for side in sides for call in calls))

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        labels, low, high = self.happened, self.scores.roc_auc_low, self.scores.roc_auc_high
        calls = (self.right == labels).astype(float)  # their ROC AUC is the balanced accuracy
        return {
            "accuracy": ends(self.share(self.right)),
            "balanced_accuracy": roc_auc_interval(calls, labels, self.weights, self.groups),
            "precision": ends(self.share(self.right, self.called_positive)),
            "recall": ends(self.share(self.right, labels)),
            "roc_auc": None if low is None or high is None else (low, high),
            "log_loss": ends(self.mean(probability_loss(self.as_scored, labels))),
        }

    def gain_over(self, other: Self) -> Difference | None:
        return roc_auc_difference(self.as_scored, other.as_scored, self.happened, self.weights, self.groups)

    def differences(self, other: Self) -> dict[str, Difference | None]:
        sampling = self.groups, self.weights
        return {
            "roc_auc": self.gain_over(other),
            "log_loss": log_loss_difference(self.as_scored, other.as_scored, self.happened, *sampling),
            "accuracy": accuracy_difference(self.right, other.right, *sampling),
        }

    def deciding(self, other: Self) -> str:
        measures = {rules_named(each.status.rules).chief_measure for each in (self, other)}
        return measures.pop() if len(measures) == 1 else "accuracy"

    def part_scores(self, among: Bools) -> dict[str, Estimate | float | None]:
        """Return the ROC AUC, and the share called positive among all rows, positive ones and negative ones."""
        sides = {"called": among, "recall": among & self.happened, "false_alarms": among & ~self.happened}
        shares = {
            name: self.average(self.called_positive, side) if side.any() else None
            for name, side in sides.items()
        }
        scores = self._scores(among)
        auc, low, high = scores.roc_auc, scores.roc_auc_low, scores.roc_auc_high
        if auc is None or low is None or high is None or not self.decided[among].any():
            return {**shares, "roc_auc": None}
        return {**shares, "roc_auc": Estimate(auc, low, high)}

    def rates(self, among: Bools) -> dict[str, Estimate | None]:
        return {
            "selection_rate": self.share(self.called_positive, among),
            "false_positive_rate": self.share(self.called_positive, among & ~self.happened),
            "false_negative_rate": self.share(~self.called_positive, among & self.happened),
        }

    def findings(self) -> list[str]:
        return [self._ranking(), self._calls(), self._saving_text(), self.calibration_gap(self._names[0])]

    def shortfall(self) -> str:
        if self._saving and self._saving.low > 0:
            return ""
        return (
            "The crowd ranks rows better than guessing, but at this threshold it doesn't clearly beat calling them "
            f"all {self._default_label[1]}. Choose a threshold from what each mistake costs, or test on more rows."
        )

    def baseline_text(self) -> str:
        scores = self.scores
        return (
            f"The positive label is “{self.rows.labels.positive}”, which {percent(scores.base_rate)} of these rows "
            f"have. Knowing only that gives an accuracy of {number(scores.majority_accuracy)} "
            f"and a log loss of {number(entropy(scores.base_rate))}."
        )

    def confusion_table(self) -> Table:
        (yes, no), cells = self._names, list(map(counted_text, astuple(self.confusion)))
        rows = [f"were {yes}", *cells[:3]], [f"were {no}", *cells[3:]]
        return Table(("", f"called {yes}", f"called {no}", "no verdict"), rows)

    def scores_text(self) -> str:
        return scores_text(self.scores)

    def tables_text(self) -> list[str]:
        return [f"At a threshold of {self.threshold:g}:\n{self.confusion_table().text()}", self.levels_text()]

    def as_json(self) -> dict[str, object]:
        own = {"threshold": self.threshold, "scores": self.scores, "confusion": self.confusion}
        return own | super().as_json()

    def _scores(self, among: Rows) -> Scores:
        sampling = self.weights[among], self.groups[among]
        return score(self.probability[among], self.happened[among], self.base_rate, self.threshold, *sampling)

    @property
    def _names(self) -> tuple[str, str]:
        """Return the positive and the negative label, shortened and in quotes."""
        no, yes = self.short_labels()
        return f'"{yes}"', f'"{no}"'

    @property
    def _miss_cost(self) -> float:
        """Return the cost of a miss, in false alarms, that the threshold implies. A share of votes implies 1."""
        return (1 - self.threshold) / self.threshold if self.unit.is_probability else 1.0

    @property
    def _default_label(self) -> tuple[bool, str]:
        """Return the cheaper label to give to every row: whether it is the positive one, and its name."""
        rate = self.scores.base_rate
        is_positive = rate * self._miss_cost > 1 - rate
        return is_positive, self._names[not is_positive]

    @cached_property
    def _saving(self) -> Estimate | None:
        default = self._default_label[0]
        departs = self.decided & (self.called_positive != default)
        return saving_of(departs, self.happened, default, self._miss_cost, self.groups, self.weights)

    def _ranking(self) -> str:
        auc, interval, (yes, no) = self.scores.roc_auc, self.intervals["roc_auc"], self._names
        if auc is None or interval is None or not self.decided.any():
            return ""
        return (
            f"Given one {yes} and one {no}, it ranks them rightly {auc:.0%} of the time "
            f"(95% interval: {interval[0]:.0%} to {interval[1]:.0%}). Guessing gives 50%."
        )

    def _calls(self) -> str:
        counts, (yes, no) = self.confusion, self._names
        positives, negatives = (
            counted_text(self.weights[side].sum()) for side in (self.happened, ~self.happened)
        )
        return (
            f"It called {percent(self.average(self.called_positive))} of the rows {yes}. "
            f"That caught {counted_text(counts.true_positives)} of the {positives} that were, "
            f"and was wrong about {counted_text(counts.false_alarms)} of the {negatives} that were {no}."
        )

    def _saving_text(self) -> str:
        saving, miss = self._saving, self._miss_cost
        if not (saving and self.decided.any()):
            return ""
        if np.isclose(miss, 1):
            costs = "If a miss and a false alarm cost the same"
        elif miss > 1:
            costs = f"If a miss costs as much as {miss:,.3g} false alarms, as the threshold implies"
        else:
            costs = f"If a false alarm costs as much as {1 / miss:,.3g} misses, as the threshold implies"
        sign, change = (1, "less") if saving.value >= 0 else (-1, "more")
        low, high = sorted((sign * saving.low, sign * min(saving.high, 1)))
        return (
            f"{costs}, its mistakes cost {abs(saving.value):.0%} {change} than calling every row "
            f"{self._default_label[1]} (95% interval: {low:z,.0%} to {high:z,.0%})."
        )


def saving_of(
    departs: Bools, positive: Bools, default: bool, miss_cost: float, groups: Ints, weights: Floats
) -> Estimate | None:
    """Return what the rows that depart from the `default` label save, as a share of the cost of giving it to all.

    A costly mistake that these rows happen to lack would leave the interval too narrow. So, as Agresti and Coull did
    for a share, the interval adds two departures that were right and two that were wrong.
    """

    def estimate(departs: Bools, positive: Bools, groups: Ints, weights: Floats) -> Estimate | None:
        if_wrong: Floats = weights * np.where(positive, miss_cost, 1)
        saved = np.where(positive != default, if_wrong, -if_wrong) * departs
        return ratio_of(saved, if_wrong * (positive != default), groups)

    seen = estimate(departs, positive, groups, weights)
    padded = estimate(
        np.append(departs, [True] * 4),
        np.append(positive, [True, False] * 2),
        np.append(groups, -np.arange(1, 5)),
        np.append(weights, [weights.mean()] * 4),
    )
    return seen and padded and Estimate(seen.value, min(padded.low, seen.value), max(padded.high, seen.value))
