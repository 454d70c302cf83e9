"""An evaluation as text for a terminal."""

from textwrap import fill

from wocbots.reports.evaluation.ablation import LeftOut
from wocbots.reports.evaluation.findings import Findings
from wocbots.reports.page import Table
from wocbots.reports.terminal import listed, printable, scores_text, table

WIDTH = 110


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
        f"What {listed(worth.names)} adds to ROC AUC: {worth.adds:+z.3f} "
        f"(95% interval: {worth.adds_low:+z.3f} to {worth.adds_high:+z.3f})."
    )


def _table(cells: Table) -> str:
    header = list(map(printable, cells.header))
    return table(header, cells.rows, numbers=range(cells.labels, len(header)))
