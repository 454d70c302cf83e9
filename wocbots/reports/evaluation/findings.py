"""All that `wocbots evaluate` finds, to be shown as text, as JSON or as a page."""

from collections.abc import Sequence
from dataclasses import dataclass

from wocbots.reports.evaluation.ablation import LeftOut
from wocbots.reports.evaluation.breakdown import Breakdown
from wocbots.reports.evaluation.comparison import Comparison
from wocbots.reports.evaluation.conclusion import Conclusion
from wocbots.reports.evaluation.scores import Evaluation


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
