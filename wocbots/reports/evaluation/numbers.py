"""Scoring verdicts that are numbers, each with an interval."""

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from wocbots.data.arrays import Bools, Floats
from wocbots.data.cells import Categories
from wocbots.reports.evaluation.breakdown import Breakdown, Parts, break_down, rank_groups
from wocbots.reports.evaluation.evaluation import Calibration, Evaluation, Words, ends
from wocbots.reports.evaluation.formats import explained_text, rounded
from wocbots.targets.intervals import COVERAGE
from wocbots.targets.measures import Figures
from wocbots.training.estimates import Estimate, difference_of, ratio_of, shared_quantile
from wocbots.training.roc_auc import Difference

LEAST_COVERAGE = 0.87  # that draws no warning, however many rows show it
LEAST_GAP = 0.05  # between predictions and labels that is worth a warning, in the target's unit of error


class Numbers(Evaluation):
    """With an exposure, calibration is for one unit of it, so that long and short exposures can be pooled."""

    template = "evaluation_numbers.html"
    compared = "d2", "mean_absolute_error"
    enough_cases = "{0} cases with a low label and {0} with a high one"
    words = Words("prediction", "predictions", "mean label", "the mean label")

    @cached_property
    def figures(self) -> Figures:
        names = "prediction", "lower", "upper"
        figure, lower, upper = (self.verdicts[name].to_numpy(np.float64) for name in names)
        return figure, (lower, upper)

    @cached_property
    def covered(self) -> Bools:
        lower, upper = self.figures[1]
        return (lower <= self.rows.values) & (self.rows.values <= upper)

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        squared = ends(self.mean(np.square(self._errors)))
        return {
            "d2": ends(self.d2(), -np.inf),
            "mean_absolute_error": ends(self.mean(np.abs(self._errors))),
            "root_mean_squared_error": squared and (squared[0] ** 0.5, squared[1] ** 0.5),
            "interval_coverage": ends(self.share(self.covered)) if self.decided.any() else None,
            "mean_prediction": ends(self.mean(self.rows.values - self._errors), self._least),
            "mean_label": ends(self.mean(self.rows.values), self._least),
        }

    @cached_property
    def deciles(self) -> Breakdown:
        """Return the rows with a verdict in up to ten parts, from the lowest predictions to the highest."""
        codes = np.full(len(self.decided), -1)
        rates = (self.figures[0] / self._exposures)[self.decided]
        codes[self.decided], used = pd.factorize(rank_groups(rates), sort=True)
        names = tuple(str(place + 1) for place in range(len(used)))
        heading = "decile" if len(used) == 10 else "group"
        return break_down(self, Parts(heading, Categories(names, codes), in_order=True))

    def differences(self, other: Self) -> dict[str, Difference | None]:
        errors = difference_of(np.abs(self._errors), np.abs(other._errors), self.groups, self.weights)
        return {"d2": self.gain_over(other), "mean_absolute_error": errors}

    def calibration(self, among: Bools, tests: int = 1) -> Calibration | None:
        """Return the calibration of these rows, or None if none got a verdict.

        Rows that happen to lack a large label would leave the interval too narrow, as when none had a claim.
        So the interval adds two errors of each sign. Each is as large as the errors on the whole table's wider side.
        """
        among = among & self.decided
        if not among.any():
            return None
        weights, errors = self.weights[among], self._errors[among]
        at_risk = weights * self._exposures[among]
        said = float(weights @ self.figures[0][among] / at_risk.sum())
        gap = float(weights @ errors / at_risk.sum())
        padded = (
            np.append(weights * errors, weights.mean() * self._large_error * np.array([1, -1, 1, -1])),
            np.append(at_risk, np.zeros(4)),
            np.append(self.groups[among], -np.arange(1, 5)),
        )
        usual, widened = (ratio_of(*padded, shared_quantile(each)) for each in (1, tests))
        assert usual and widened
        unit = float(self.truth.target.fitted(self.rows.values, self.weights).error_unit(np.array([said]))[0])
        seen = Estimate(max(said + gap, self._least), max(said + usual.low, self._least), said + usual.high)
        return Calibration(said, seen, not widened.low <= 0 <= widened.high and abs(gap) >= LEAST_GAP * unit)

    def calibration_cells(self, found: Calibration) -> tuple[str, str]:
        seen = found.seen
        return rounded(found.said), f"{rounded(seen.value)} ({rounded(seen.low)} to {rounded(seen.high)})"

    def part_scores(self, among: Bools) -> dict[str, Estimate | float | None]:
        given = among & self.decided
        error = self.average(np.abs(self._errors), given) if given.any() else None
        return {"mean_absolute_error": error, "interval_coverage": self.share(self.covered, given)}

    def rates(self, among: Bools) -> dict[str, Estimate | None]:
        """Return means for each unit of exposure. Numbers that can be negative have no ratio, so only errors count."""
        among = among & self.decided
        means = {"mean_prediction": self.figures[0], "mean_label": self.rows.values}
        if (self.rows.values < 0).any():
            means = {}
        weights, groups = self.weights[among], self.groups[among]
        return {
            name: ratio_of(weights * values[among], weights * self._exposures[among], groups)
            for name, values in {**means, "mean_absolute_error": np.abs(self._errors)}.items()
        }

    def findings(self) -> list[str]:
        d2, covered = self.d2(), self.share(self.covered, self.decided)
        if not (d2 and covered):
            return []
        return [
            explained_text("predictions", d2, "Predicting the mean label"),
            self._spread(),
            self._level(),
            f"Its {COVERAGE:.0%} intervals held {covered.value:.0%} of the labels "
            f"(95% interval: {covered.low:.0%} to {covered.high:.0%}).",
        ]

    def caveat(self) -> str:
        covered = self.share(self.covered, self.decided)
        if covered and covered.high < COVERAGE and covered.value < LEAST_COVERAGE:
            return f"Its intervals held only {covered.value:.0%} of the labels, so don't rely on them."
        return ""

    def tables_text(self) -> list[str]:
        if not self.deciles.parts:
            return []
        return [f"From the lowest predictions to the highest{self.per_exposure}:\n{self.deciles.text(self)}"]

    def as_json(self) -> dict[str, object]:
        return super().as_json() | {"deciles": [each.as_json() for each in self.deciles.parts]}

    @property
    def per_exposure(self) -> str:
        return ", for an exposure of 1" if self.rows.labels.exposure else ""

    @property
    def _exposures(self) -> Floats:
        given = self.rows.sampling.exposures
        return np.ones(len(self.rows.values)) if given is None else given

    @property
    def _least(self) -> float:
        return 0 if self.truth.target.takes_exposure else -np.inf

    @cached_property
    def _errors(self) -> Floats:
        return self.rows.values - self.truth.filled(self.figures)[0]

    @cached_property
    def _large_error(self) -> float:
        sides = self._errors[self._errors >= 0], self._errors[self._errors < 0]
        return max(float(np.sqrt(np.square(side).mean())) for side in sides if len(side))

    def _spread(self) -> str:
        means = [each.calibration.seen.value for each in self.deciles.parts if each.calibration]
        if len(means) < 2:
            return ""
        share = "tenth" if len(means) == 10 else "group"
        return (
            f"The mean label{self.per_exposure and self.per_exposure + ','} was {rounded(means[0])} in the {share} "
            f"of rows that it rated lowest, and {rounded(means[-1])} in the {share} that it rated highest."
        )

    def _level(self) -> str:
        found = self.calibration(self.decided)
        assert found
        said, seen = self.calibration_cells(found)
        verdict = f"run too {found.side}: they " if found.is_off else ""
        return f"Its predictions {verdict}average {said}{self.per_exposure}, and the labels {seen}."
