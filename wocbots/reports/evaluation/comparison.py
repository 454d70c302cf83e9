"""A release beside the live one, on the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wocbots.client.base import CrowdSource
from wocbots.data.columns.column import Labels
from wocbots.errors import InputError
from wocbots.reports.evaluation.evaluation import Evaluation
from wocbots.reports.evaluation.formats import rounded, title
from wocbots.reports.page import MISSING, Table, signed
from wocbots.training.roc_auc import Difference

LOSSES = "log_loss", "mean_absolute_error"  # the compared scores of which less is better


@dataclass(frozen=True)
class Comparison:
    release: int
    live_release: int
    scores: Mapping[str, float | None]
    live_scores: Mapping[str, float | None]
    differences: Mapping[str, Difference | None]  # by measure; None where the rows are too few
    conclusion: str
    is_worse: bool  # than the live release, in the measure that decides
    is_fair: bool  # no agent of either release was away, and neither was trained on any of the rows

    def table(self) -> Table:
        releases = f"release {self.release}", f"release {self.live_release} (live)"
        return Table(("", *releases, "difference", "95% interval"), list(map(self._row, self.differences)))

    def _row(self, measure: str) -> list[str]:
        both = [rounded(each.get(measure)) for each in (self.scores, self.live_scores)]
        if (found := self.differences[measure]) is None:
            return [title(measure), *both, MISSING, MISSING]
        digits = 0 if found.high - found.low >= 100 else 4
        interval = f"{signed(found.low, digits)} to {signed(found.high, digits)}"
        return [title(measure), *both, signed(found.difference, digits), interval]


def require_same_question(source: CrowdSource, release: int, live: int) -> None:
    asked, now = (source.describe((), each).labels for each in (release, live))
    if asked != now:
        raise InputError(
            f"Release {release} predicts {_question(asked)}, and the live release {live} predicts {_question(now)}, "
            "so their scores can't be compared. For its verdicts, run `wocbots predict` with --release."
        )


def compare(result: Evaluation, live: Evaluation, trained_on: bool) -> Comparison:
    """Compare a release with the live one. `trained_on` says whether either was trained on any of the rows."""
    found = result.differences(live)
    conclusion, lead = _conclusion(result, live, found)
    is_fair = not (trained_on or result.away or live.away)
    if result.threshold != live.threshold:
        conclusion += f" Each is scored at its own threshold: {result.threshold:g} and {live.threshold:g}."
    if not is_fair:
        conclusion += " But this is not a fair test: see the warnings."
    return Comparison(
        result.release, live.release, result.by_name, live.by_name, found, conclusion, lead < 0, is_fair
    )


def _conclusion(
    result: Evaluation, live: Evaluation, found: Mapping[str, Difference | None]
) -> tuple[str, int]:
    """Say which release is better, in words and as 1, 0 or -1 for the one that is not live."""
    new, old = f"Release {result.release}", f"release {live.release}"
    ours, theirs = (np.vstack([each.figures[0], *each.figures[1]]) for each in (result, live))
    if np.array_equal(ours, theirs, equal_nan=True):
        return f"{new} gives each of these rows the same {result.words.quantity} as {old}.", 0
    chief = result.deciding(live)
    signs = {name: each.sign * (-1 if name in LOSSES else 1) for name, each in found.items() if each}
    lead, words = signs.get(chief, 0), {1: "better", -1: "worse", 0: "not clearly better or worse"}
    dissent = " and ".join(
        f"{words[sign]} in {title(name)}"
        for name, sign in signs.items()
        if sign not in (0, lead) and name != "log_loss"
    )
    finding = f"{new} is {words[lead]} than {old} in {title(chief)}"
    return f"{finding}, though {dissent}." if dissent else f"{finding}.", lead


def _question(labels: Labels) -> str:
    if not labels.positive:
        classes = f" among {', '.join(labels.classes)}" if labels.classes else ""
        exposure = f' for each "{labels.exposure}"' if labels.exposure else ""
        return f'"{labels.target}"{classes}{exposure} ({labels.task})'
    return f'whether "{labels.target}" is "{labels.positive}" and not "{labels.negative}"'
