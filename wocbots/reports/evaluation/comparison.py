"""A release beside the live one, on the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wocbots.client.base import CrowdSource
from wocbots.crowd.answers import Scores
from wocbots.crowd.rules.registry import rules_named
from wocbots.data.columns.column import Labels
from wocbots.errors import InputError
from wocbots.reports.evaluation.intervals import accuracy_difference, log_loss_difference
from wocbots.reports.evaluation.scores import Evaluation
from wocbots.reports.page import MISSING, Table, number, signed
from wocbots.training.roc_auc import Difference, roc_auc_difference

MEASURES = {"roc_auc": "ROC AUC", "log_loss": "log loss", "accuracy": "accuracy"}


@dataclass(frozen=True)
class Comparison:
    release: int
    live_release: int
    scores: Scores
    live_scores: Scores
    differences: Mapping[str, Difference | None]  # by measure; None where the rows are too few
    conclusion: str
    is_worse: bool  # than the live release, in the measure that decides
    is_fair: bool  # no agent of either release was away, and neither was trained on any of the rows

    def table(self) -> Table:
        releases = f"release {self.release}", f"release {self.live_release} (live)"
        return Table(("", *releases, "difference", "95% interval"), list(map(self._row, MEASURES)))

    def _row(self, measure: str) -> list[str]:
        both = [number(getattr(each, measure)) for each in (self.scores, self.live_scores)]
        if (found := self.differences[measure]) is None:
            return [MEASURES[measure], *both, MISSING, MISSING]
        interval = f"{signed(found.low, 4)} to {signed(found.high, 4)}"
        return [MEASURES[measure], *both, signed(found.difference, 4), interval]


def require_same_question(source: CrowdSource, release: int, live: int) -> None:
    asked, now = (source.describe((), each).labels for each in (release, live))
    if asked != now:
        raise InputError(
            f"Release {release} predicts {_question(asked)}, and the live release {live} predicts {_question(now)}, "
            "so their scores can't be compared. For its verdicts, run `wocbots predict` with --release."
        )


def compare(result: Evaluation, live: Evaluation, trained_on: bool) -> Comparison:
    """Compare a release with the live one. `trained_on` says whether either was trained on any of the rows."""
    pair = result.as_scored, live.as_scored, result.rows.positive
    found = {
        "roc_auc": roc_auc_difference(*pair, groups=result.groups),
        "log_loss": log_loss_difference(*pair, result.groups),
        "accuracy": accuracy_difference(result.right, live.right, result.groups),
    }
    conclusion, lead = _conclusion(result, live, found)
    is_fair = not (trained_on or result.away or live.away)
    if result.threshold != live.threshold:
        conclusion += f" Each is scored at its own threshold: {result.threshold:g} and {live.threshold:g}."
    if not is_fair:
        conclusion += " But this is not a fair test: see the warnings."
    return Comparison(
        result.release, live.release, result.scores, live.scores, found, conclusion, lead < 0, is_fair
    )


def _conclusion(
    result: Evaluation, live: Evaluation, found: Mapping[str, Difference | None]
) -> tuple[str, int]:
    """Say which release is better, in words and as 1, 0 or -1 for the one that is not live.

    One measure decides, as the best of three would differ by chance too often.
    """
    new, old = f"Release {result.release}", f"release {live.release}"
    if np.array_equal(result.as_scored, live.as_scored):
        return f"{new} gives each of these rows the same {result.unit.quantity} as {old}.", 0
    measures = {rules_named(each.status.rules).chief_measure for each in (result, live)}
    chief = measures.pop() if len(measures) == 1 else "accuracy"
    signs = {name: each.sign * (-1 if name == "log_loss" else 1) for name, each in found.items() if each}
    lead, words = signs.get(chief, 0), {1: "better", -1: "worse", 0: "not clearly better or worse"}
    dissent = " and ".join(
        f"{words[sign]} in {MEASURES[name]}"
        for name, sign in signs.items()
        if sign not in (0, lead) and name != "log_loss"
    )
    finding = f"{new} is {words[lead]} than {old} in {MEASURES[chief]}"
    return f"{finding}, though {dissent}." if dissent else f"{finding}.", lead


def _question(labels: Labels) -> str:
    return f'whether "{labels.target}" is "{labels.positive}" and not "{labels.negative}"'
