"""All that `wocbots evaluate` finds, and how it is shown as JSON or as text for a terminal."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from textwrap import fill

from wocbots.reports.evaluation.ablation import LeftOut
from wocbots.reports.evaluation.breakdown import Breakdown
from wocbots.reports.evaluation.comparison import Comparison
from wocbots.reports.evaluation.conclusion import Conclusion
from wocbots.reports.evaluation.evaluation import Evaluation, cells_text, title
from wocbots.reports.terminal import printable, some_of

WIDTH = 110  # of a terminal


@dataclass(frozen=True)
class Findings:
    result: Evaluation
    conclusion: Conclusion
    training_rows: int  # how many of the rows the crowd was trained on
    warnings: Sequence[str]
    comparison: Comparison | None
    breakdowns: Sequence[Breakdown]  # one for each column of --by
    left_out: LeftOut | None

    def as_json(self) -> dict[str, object]:
        others = {name: each for name, each in vars(self).items() if name != "result"}
        breakdowns = list(map(asdict, self.breakdowns))  # with the fields of each kind of part
        others |= {"breakdowns": breakdowns, "breakdown": breakdowns[-1] if breakdowns else None}
        return {"release": self.result.release, **self.result.as_json(), **others}


def evaluation_text(findings: Findings) -> str:
    result, conclusion = findings.result, findings.conclusion
    points = (fill(each, WIDTH, initial_indent="- ", subsequent_indent="  ") for each in conclusion.findings)
    weighted = f' weighted by "{name}"' if (name := printable(result.rows.sampling.weight_column)) else ""
    parts = [
        "\n".join([fill(conclusion.advice, WIDTH), *points]),
        f"Scores on {len(result.decided):,} rows{weighted}, by release {result.release}:\n{result.scores_text()}",
        *result.tables_text(),
        *(each.text(result) for each in findings.breakdowns),
    ]
    if comparison := findings.comparison:
        parts += [cells_text(comparison.table()), comparison.conclusion]
    if findings.left_out:
        parts.append(left_out_text(findings.left_out, result))
    return "\n\n".join(filter(None, parts))


def left_out_text(worth: LeftOut, result: Evaluation) -> str:
    return printable(
        f"What {some_of(worth.names)} adds to {title(result.chief)}: {worth.adds:+z.3f} "
        f"(95% interval: {worth.adds_low:+z.3f} to {worth.adds_high:+z.3f})."
    )
