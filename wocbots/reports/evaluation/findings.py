"""All that `wocbots evaluate` finds, and how it is shown as JSON or as text for a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill

from wocbots.reports.evaluation.ablation import LeftOut
from wocbots.reports.evaluation.breakdown import Breakdown
from wocbots.reports.evaluation.comparison import Comparison
from wocbots.reports.evaluation.conclusion import Conclusion
from wocbots.reports.evaluation.scores import Evaluation
from wocbots.reports.page import Table
from wocbots.reports.terminal import printable, scores_text, some_of, table

WIDTH = 110  # of a terminal


@dataclass(frozen=True)
class Findings:
    result: Evaluation
    conclusion: Conclusion
    training_rows: int  # how many of the rows the crowd was trained on
    warnings: Sequence[str]
    comparison: Comparison | None
    breakdown: Breakdown | None
    left_out: LeftOut | None

    def as_json(self) -> dict[str, object]:
        result = self.result
        measured = {"scores": result.scores, "intervals": result.intervals, "confusion": result.confusion}
        others = {name: each for name, each in vars(self).items() if name != "result"}
        return {
            "release": result.release,
            "threshold": result.threshold,
            **measured,
            "levels": result.levels,
            **others,
        }


def evaluation_text(findings: Findings) -> str:
    result, conclusion = findings.result, findings.conclusion
    points = (fill(each, WIDTH, initial_indent="- ", subsequent_indent="  ") for each in conclusion.findings)
    levels = [(level.confidence, f"{level.share:.1%}", f"{level.accuracy:.1%}") for level in result.levels]
    parts = [
        "\n".join([fill(conclusion.advice, WIDTH), *points]),
        f"Scores on {result.scores.rows:,} rows, by release {result.release}:\n{scores_text(result.scores)}",
        f"At a threshold of {result.threshold:g}:\n{_table(result.confusion.table(result.rows.labels))}",
        table(("confidence", "share", "accuracy"), levels, numbers=(1, 2)),
    ]
    if breakdown := findings.breakdown:
        parts.append(_table(breakdown.table()))
        if breakdown.miscalibrated:
            parts[-1] += "\n* Further from the share that was positive than chance explains."
    if comparison := findings.comparison:
        parts += [_table(comparison.table()), comparison.conclusion]
    if findings.left_out:
        parts.append(left_out_text(findings.left_out))
    return "\n\n".join(filter(None, parts))


def left_out_text(worth: LeftOut) -> str:
    return printable(
        f"What {some_of(worth.names)} adds to ROC AUC: {worth.adds:+z.3f} "
        f"(95% interval: {worth.adds_low:+z.3f} to {worth.adds_high:+z.3f})."
    )


def _table(cells: Table) -> str:
    header = list(map(printable, cells.header))
    return table(header, cells.rows, numbers=range(cells.labels, len(header)))
