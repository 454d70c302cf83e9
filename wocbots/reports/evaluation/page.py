"""An evaluation as a page: its conclusion, the scores, the curves, and what each agent brings."""

from collections.abc import Sequence

from wocbots.crowd.rules.registry import rules_named
from wocbots.reports.evaluation import charts
from wocbots.reports.evaluation.ablation import ALIKE, Ablation, Worth, alike_groups, clustered
from wocbots.reports.evaluation.findings import Findings, left_out_text
from wocbots.reports.evaluation.formats import rounded, title
from wocbots.reports.page import render_page
from wocbots.reports.short_names import short_names, shortened


def evaluation_page(findings: Findings, ablation: Ablation) -> str:
    """Return the page. The result's own template adds the tables and charts that suit its kind of verdict."""
    result, correlations = findings.result, ablation.correlations
    names = [each.name for each in (*ablation.agents, *ablation.parties)]
    headlines = {
        _heading(name): (rounded(result.by_name.get(name)), " to ".join(map(rounded, ends or ())))
        for name, ends in result.intervals.items()
    }
    return render_page(
        result.template,
        f"Predicting {shortened(result.rows.labels.target)}: scores on {len(result.decided):,} rows",
        **vars(findings),
        headlines=headlines,
        worth_left_out=findings.left_out and left_out_text(findings.left_out, result),
        rules=rules_named(result.status.rules),
        charts=charts,
        heading=_heading,
        rounded=rounded,
        agents=_ranked(ablation.agents),
        parties=_ranked(ablation.parties),
        likeness=len(correlations) > 1 and charts.correlation_map(clustered(correlations)),
        groups=alike_groups(correlations),
        alike=ALIKE,
        short=short_names([*names, *correlations.index]),
    )


def _ranked(worths: Sequence[Worth]) -> list[Worth]:
    return sorted(worths, key=lambda each: (bool(each.absent), -each.adds.difference if each.adds else 0))


def _heading(score: str) -> str:
    return title(score)[0].upper() + title(score)[1:]
