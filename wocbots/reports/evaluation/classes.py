"""Scoring verdicts that are classes: what yes or no shares with several classes, and then the latter's own."""

from abc import abstractmethod
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wocbots.crowd.rules import Unit
from wocbots.crowd.rules.registry import rules_named, unit_named
from wocbots.crowd.tally import LEVELS
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.reports.evaluation.evaluation import Calibration, Evaluation, Words, ends
from wocbots.reports.evaluation.formats import counted_text, explained_text
from wocbots.reports.page import MISSING, Table
from wocbots.reports.short_names import short_names
from wocbots.reports.terminal import percent, table
from wocbots.targets.measures import Figures
from wocbots.training.estimates import Estimate, accuracy_difference, difference_of, share_of, shared_quantile
from wocbots.training.roc_auc import Difference

LEAST_GAP = 0.02  # between probability and rate that is worth a warning, however many rows show it


@dataclass(frozen=True)
class Level:
    confidence: str
    share: float  # of all rows
    accuracy: float
    # Each case is weighed by its cost. This is None unless the threshold makes the costs differ.
    accuracy_by_cost: float | None


class Classified(Evaluation):
    """Verdicts that are right or wrong, each with a probability and a confidence level."""

    @property
    def probability(self) -> Floats:
        return self.verdicts["probability"].to_numpy()

    @property
    def unit(self) -> Unit:
        return unit_named(rules_named(self.status.rules).unit)

    @property
    @abstractmethod
    def right(self) -> Bools: ...

    @property
    @abstractmethod
    def happened(self) -> Bools:
        """Return whether the thing that each probability is of came about."""

    @property
    def levels(self) -> list[Level]:
        """Return the share and accuracy of each confidence level that some row had."""
        given = {name: (self.verdicts["confidence"] == name).to_numpy() & self.decided for name in LEVELS}
        return [
            Level(name, self.average(has), self.average(self.right, has), self.accuracy_by_cost(has))
            for name, has in given.items()
            if has.any()
        ]

    def accuracy_by_cost(self, among: Bools) -> float | None:
        return None

    def short_labels(self, most: int = 40) -> list[str]:
        short = short_names(self.rows.labels.names, most)
        return [short[name] for name in self.rows.labels.names]

    def calibration(self, among: Bools, tests: int = 1) -> Calibration | None:
        """Return the calibration of these rows. Shares of votes are never flagged."""
        among = among & self.decided
        hits, groups, weights = self.happened[among], self.groups[among], self.weights[among]
        seen, widened = (share_of(hits, groups, shared_quantile(each), weights) for each in (1, tests))
        if not (seen and widened):
            return None
        said = self.average(self.probability, among)
        is_off = not widened.low <= said <= widened.high and abs(said - seen.value) >= LEAST_GAP
        return Calibration(said, seen, is_off and self.unit.is_probability)

    def calibration_cells(self, found: Calibration) -> tuple[str, str]:
        seen = found.seen
        return percent(found.said), f"{percent(seen.value)} ({100 * seen.low:.0f} to {100 * seen.high:.0f})"

    def calibration_gap(self, outcome: str) -> str:
        found = self.calibration(self.decided)
        if not (found and found.is_off):
            return ""
        return (
            f"Its probabilities run too {found.side}: they average "
            f"{percent(found.said)}, and {percent(found.seen.value)} of those rows were {outcome}."
        )

    def levels_text(self) -> str:
        levels = [
            (name, *("" if each is None else f"{each:.1%}" for each in figures))
            for name, *figures in map(astuple, self.levels)
        ]
        return table(("confidence", "share", "accuracy", "weighed by cost"), levels, numbers=(1, 2, 3))

    def as_json(self) -> dict[str, object]:
        return super().as_json() | {"levels": self.levels}


class SeveralClasses(Classified):
    """A verdict's probability is that of the class that it names."""

    template = "evaluation_classes.html"
    compared = "d2", "accuracy", "log_loss"
    enough_cases = "{} cases of each of two classes"
    words = Words("probability", "probabilities", "were right", "the share that was right")

    @cached_property
    def names(self) -> list[str]:
        return self.short_labels()

    @cached_property
    def figures(self) -> Figures:
        each = (self.verdicts[f"probability_{name}"].to_numpy() for name in self.rows.labels.names)
        return self.probability, tuple(each)

    @cached_property
    def called(self) -> Ints:
        """Return the class that each row was given, or one past the last for no verdict."""
        return np.where(self.decided, np.argmax(self.figures[1], axis=0), len(self.names))

    @property
    def right(self) -> Bools:
        return self.called == self.rows.values

    @property
    def happened(self) -> Bools:
        return self.right

    @cached_property
    def confusion(self) -> Floats:
        """Return the cases (classes, classes + 1) of each label that got each verdict, and last those with none."""
        counts = np.zeros((len(self.names), len(self.names) + 1), self.weights.dtype)
        np.add.at(counts, (self.rows.values, self.called), self.weights)
        return counts

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        labels, right = self.rows.values, self._right_as_scored
        totals = np.bincount(labels, self.weights)[labels]
        recalls = np.bincount(labels, self.weights * right)[labels] / totals
        pulls = (right - recalls) * self.weights.sum() / totals / len(np.unique(labels))
        balanced = ends(self.mean(self.measures.crowd["balanced_accuracy"] + pulls))
        return {
            "accuracy": ends(self.share(right)),
            "balanced_accuracy": balanced and (balanced[0], min(balanced[1], 1)),
            "d2": ends(self.d2(), -np.inf),
            "log_loss": ends(self.mean(self._losses)),
        }

    def differences(self, other: Self) -> dict[str, Difference | None]:
        sampling = self.groups, self.weights
        return {
            "d2": self.gain_over(other),
            "accuracy": accuracy_difference(self._right_as_scored, other._right_as_scored, *sampling),
            "log_loss": difference_of(self._losses, other._losses, *sampling),
        }

    def part_scores(self, among: Bools) -> dict[str, Estimate | float | None]:
        return {"d2": self.d2(among) if self.decided[among].any() else None}

    def rates(self, among: Bools) -> dict[str, Estimate | None]:
        """Return the error rate, and the selection rate of each class."""
        called = {
            f'called "{name}"': self.share(self.called == place, among)
            for place, name in enumerate(self.names)
        }
        return {"error_rate": self.share(~self.right, among), **called}

    def findings(self) -> list[str]:
        accuracy, d2, commonest = self.share(self.right), self.d2(), self._commonest
        if not (accuracy and d2 and self.decided.any()):
            return []
        return [
            f"It names the right class for {accuracy.value:.0%} of the rows (95% interval: {accuracy.low:.0%} to "
            f'{accuracy.high:.0%}). Calling them all "{self.names[commonest]}" gives '
            f"{self.average(self.rows.values == commonest):.0%}.",
            explained_text("probabilities", d2, "Knowing only how common each class is"),
            self._weakest_class(),
            self.calibration_gap("called rightly"),
        ]

    def shortfall(self) -> str:
        always = self.rows.values == self._commonest
        if accuracy_difference(self.right, always, self.groups, self.weights).low > 0:
            return ""
        return (
            "The crowd's probabilities beat guessing, but its likeliest class doesn't clearly beat calling every row "
            f'"{self.names[self._commonest]}". Decide from the probabilities, or test on more rows.'
        )

    def class_table(self) -> Table:
        """Return how well each class is found. Unlike the confusion matrix, this fits any screen."""
        rows = []
        for place, name in enumerate(self.names):
            were, called = self.confusion[place].sum(), self.confusion[:, place].sum()
            shares = (
                percent(self.confusion[place, place] / each) if each else MISSING for each in (were, called)
            )
            rows.append([name, counted_text(were), counted_text(called), *shares])
        return Table(("class", "were", "were called", "recall", "precision"), rows)

    def tables_text(self) -> list[str]:
        header = [*(f'called "{name}"' for name in self.names), "no verdict"]
        rows = [
            [f'were "{name}"', *map(counted_text, counts)]
            for name, counts in zip(self.names, self.confusion, strict=True)
        ]
        return [Table(("", *header), rows).text(), self.class_table().text(), self.levels_text()]

    def as_json(self) -> dict[str, object]:
        counts = {"counts": self.confusion[:, :-1].tolist(), "undecided": self.confusion[:, -1].tolist()}
        return super().as_json() | {"confusion": {"classes": self.rows.labels.names, **counts}}

    @property
    def _commonest(self) -> int:
        return int(self.confusion.sum(axis=1).argmax())

    @property
    def _right_as_scored(self) -> Bools:
        """Return which rows the scores count as right. They give a row with no verdict the commonest class."""
        return np.argmax(self.truth.filled(self.figures)[1], axis=0) == self.rows.values

    @property
    def _losses(self) -> Floats:
        return self.truth.target.deviance(*self.truth.filled(self.figures), self.rows.values) / 2

    def _weakest_class(self) -> str:
        totals, called = self.confusion.sum(axis=1), self.confusion[:, :-1]
        recalls = {int(place): called[place, place] / totals[place] for place in np.flatnonzero(totals)}
        weakest = min(recalls, key=recalls.__getitem__)
        mistakes = called[weakest] * (np.arange(len(called)) != weakest)
        if not mistakes.any():
            return ""
        return (
            f'It does worst on "{self.names[weakest]}": it finds {recalls[weakest]:.0%} of those rows, '
            f'and calls {mistakes.max() / totals[weakest]:.0%} of them "{self.names[mistakes.argmax()]}".'
        )
