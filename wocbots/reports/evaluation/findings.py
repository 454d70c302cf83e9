"""All that `wocbots evaluate` finds, and how it is shown as JSON or as text for a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill

from wocbots.client.base import CrowdSource
from wocbots.data.escaping import printable
from wocbots.data.labels.rows import LabelledRows
from wocbots.reports.evaluation.ablation import LeftOut, worth_of_left_out
from wocbots.reports.evaluation.breakdown import Breakdown, compare_parts, parts_by
from wocbots.reports.evaluation.comparison import Comparison, compare
from wocbots.reports.evaluation.conclusion import Conclusion, conclude
from wocbots.reports.evaluation.evaluation import Evaluation
from wocbots.reports.evaluation.formats import title
from wocbots.reports.evaluation.scores import evaluate
from wocbots.reports.terminal import WIDTH, some_of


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
        breakdowns = [each.as_json() for each in self.breakdowns]
        others |= {"breakdowns": breakdowns, "breakdown": breakdowns[-1] if breakdowns else None}
        return {"release": self.result.release, **self.result.as_json(), **others}


def find(
    crowd: CrowdSource,
    rows: LabelledRows,
    releases: Sequence[int],
    id_column: str | None,
    without: Sequence[str],
    threshold: float | None,
    by: Sequence[str],
) -> Findings:
    """Score the first of the releases on the rows. If there is a second, it is the live one, to compare with."""
    by_column = {each.column: each for each in (parts_by(rows.frame, name) for name in by)}
    results = [evaluate(crowd, rows, without, threshold, each) for each in releases]
    seen = [crowd.training_rows_in(rows.frame, id_column, each) for each in releases]
    result, breakdowns = results[0], [compare_parts(results[0], each) for each in by_column.values()]
    comparison = compare(result, results[1], any(seen)) if len(results) > 1 else None
    conclusion = conclude(result, bool(seen[0]), breakdowns, comparison)
    warnings, left_out = [*rows.notes, *_warnings(results, seen)], worth_of_left_out(crowd, result)
    return Findings(result, conclusion, seen[0], warnings, comparison, breakdowns, left_out)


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
        parts += [comparison.table().text(), comparison.conclusion]
    if findings.left_out:
        parts.append(left_out_text(findings.left_out, result))
    return "\n\n".join(filter(None, parts))


def left_out_text(worth: LeftOut, result: Evaluation) -> str:
    return printable(
        f"What {some_of(worth.names)} adds to {title(result.chief)}: {worth.adds:+z.3f} "
        f"(95% interval: {worth.adds_low:+z.3f} to {worth.adds_high:+z.3f})."
    )


def _warnings(results: list[Evaluation], seen: list[int]) -> list[str]:
    """Return the warnings on all the releases. A warning that holds for every release is given once."""
    lines = [_warnings_on(*each) for each in zip(results, seen, strict=True)]
    shared = [line for line in lines[0] if all(line in others for others in lines)]
    return shared + [
        f"Release {result.release}: {line}"
        for result, own in zip(results, lines, strict=True)
        for line in own
        if line not in shared
    ]


def _warnings_on(result: Evaluation, seen: int) -> list[str]:
    warnings = list(map(printable, result.verdicts.attrs["notes"]))
    if away := printable(some_of(result.away, (each.name for each in result.status.members))):
        warnings.append(
            f"Warning: the scores lack {away}, and so understate the crowd. `wocbots status` says who is away."
        )
    if seen:
        warnings.append(
            f"Warning: the crowd was trained on {seen:,} of these rows, so the scores flatter it. Use other rows."
        )
    if result.is_guessing:
        warnings.append(
            "Warning: the crowd is no better than guessing on these rows: "
            f"its {title(result.chief)}'s interval reaches {result.guessing:g}."
        )
    return warnings
