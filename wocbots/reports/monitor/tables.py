"""The months as tables and sentences, for a terminal and for the live view."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from math import floor

from wocbots.data.escaping import printable
from wocbots.monitoring.report import COMPLETE, MonitorReport, Period
from wocbots.reports.page import Table
from wocbots.reports.records import NO_DECISION
from wocbots.reports.short_names import shortened
from wocbots.reports.status import main_score_title
from wocbots.targets.registry import TASKS
from wocbots.targets.scales import decimals_for, number_text

PROVISIONAL = f"A month's scores are provisional until {COMPLETE:.0%} of its cases have an outcome."


def monitor_text(report: MonitorReport, narrowed: bool = False) -> str:
    if not report.periods:
        nothing = "No stored decision is of those months." if narrowed else NO_DECISION
        return "\n".join([nothing, *report.notes])
    decisions = printable(f"Decisions on {quoted(report.target)}, with {subject(report)}:")
    outcomes = printable(f"Outcomes, with 95% intervals. {observed_meaning(report)}")
    parts = [f"{decisions}\n{decisions_table(report).text()}", f"{outcomes}\n{outcomes_table(report).text()}"]
    notes = sentences(report, lambda each: each.notes)
    warnings = sentences(report, lambda each: each.warnings)
    if any(each.outcomes and not each.complete for each in report.periods):
        notes.insert(0, PROVISIONAL)
    for lines in ([*notes, *report.notes], [f"Warning: {each}" for each in warnings] or [no_warning(report)]):
        parts.append("\n".join(map(printable, lines)))
    return "\n\n".join(filter(None, parts))


def decisions_table(report: MonitorReport) -> Table:
    write, rows = figure_writer(report), []
    for each in report.periods:
        low, _, median, _, high = each.quantiles or (None,) * 5
        cells = {
            "month": each.period,
            "decisions": f"{each.decisions:,}",
            "releases": "-".join(map(str, dict.fromkeys((each.first_release, each.last_release)))),
            "no verdict": f"{each.no_verdict:,}" if each.no_verdict else "",
            **_verdict_shares(report, each),
            "mean": write(each.mean_prediction),
            "median": write(median),
            "middle 90%": "" if low is None else f"{write(low)} to {write(high)}",
            "PSI": "" if each.psi is None else f"{each.psi:.2f}",
            "with an absence": _absences(each),
        }
        rows.append(cells)
    return _table(rows)


def outcomes_table(report: MonitorReport) -> Table:
    write, title, rows = figure_writer(report), main_score_title(report.task), []
    for each in report.periods:
        cells = {
            "month": each.period,
            "outcomes": f"{each.outcomes:,}",
            "known": f"{floor(100 * each.known)}%",
            "state": "complete" if each.complete else "provisional" if each.outcomes else "awaited",
            "expected": write(each.expected),
            "observed": _with_interval(write, *each.score("observed")),
            title: _with_interval(_score, *each.score(report.score)),
            f"expected {title}": _score(each.expected_roc_auc),
            "in their intervals": _share(each.measures.get("interval_coverage")),
        }
        rows.append(cells)
    return _table(rows)


def sentences(report: MonitorReport, of: Callable[[Period], Iterable[str]]) -> list[str]:
    """Return each of the months' sentences once, after the months that have it."""
    months = defaultdict(list)
    for period in report.periods:
        for text in of(period):
            months[text].append(period.period)
    return [f"{', '.join(named)}: {text}" for text, named in months.items()]


def no_warning(report: MonitorReport) -> str:
    if any(each.complete for each in report.periods):
        return "No month has a warning."
    return "No month has a warning, but none has enough outcomes to be judged whole."


def subject(report: MonitorReport) -> str:
    """Return the words for a decision's figure."""
    if not TASKS[report.task].has_classes:
        return "the predicted number"
    return f"the {report.quantity} of {quoted(report.positive) if report.positive else 'the likeliest class'}"


def observed_meaning(report: MonitorReport) -> str:
    if not TASKS[report.task].has_classes:
        return "Expected and observed are the mean prediction and the mean outcome."
    what = quoted(report.positive) if report.positive else "verdicts that are right"
    return f"Expected and observed are the share of {what}."


def figure_writer(report: MonitorReport) -> Callable[[float | None], str]:
    """Return the function that writes a prediction or a mean outcome, with the same decimals in every month."""
    if TASKS[report.task].has_classes:
        return _share
    sizes = [
        each.quantiles[-1] - each.quantiles[0] or abs(each.quantiles[0])
        for each in report.periods
        if each.quantiles
    ]
    decimals = decimals_for(max(sizes, default=0))
    return lambda value: "" if value is None else number_text(value, decimals)


def quoted(name: str) -> str:
    return f'"{shortened(name)}"'


def _verdict_shares(report: MonitorReport, period: Period) -> dict[str, str]:
    if report.positive:
        return {"called positive": _share(period.verdicts.get(report.positive))}
    commonest = max(sorted(period.verdicts), key=period.verdicts.__getitem__, default="")
    return {"commonest verdict": commonest and f"{shortened(commonest)} {_share(period.verdicts[commonest])}"}


def _absences(period: Period) -> str:
    if not period.absences:
        return ""
    most = period.absences[0]
    why = "away" if most.away > most.no_record else "no record"
    return f"{_share(period.absent / period.decisions)} (most: {shortened(most.name)}, {why})"


def _table(rows: list[dict[str, str]]) -> Table:
    """Return a table of the columns that some row fills."""
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    return Table(header, [[row[name] for name in header] for row in rows])


def _with_interval(
    write: Callable[[float | None], str], value: float | None, low: float | None, high: float | None
) -> str:
    return write(value) if low is None else f"{write(value)} ({write(low)} to {write(high)})"


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def _score(value: float | None) -> str:
    return "" if value is None else f"{value:z.3f}"
