"""What the page of monitoring shows."""

from wocbots.monitoring.report import MonitorReport
from wocbots.reports.monitor import tables


def monitor_view(report: MonitorReport) -> dict[str, object]:
    """Return the page's parts, or none if nothing was decided. Call it on a thread, since drawing is slow."""
    if not report.periods:
        return {}
    from wocbots.reports.monitor.charts import monitor_charts

    return {
        "warnings": tables.sentences(report, lambda each: each.warnings),
        "no_warning": tables.no_warning(report),
        "notes": [*tables.sentences(report, lambda each: each.notes), *report.notes],
        "provisional": tables.PROVISIONAL,
        "charts": monitor_charts(report),
        "observed_meaning": tables.observed_meaning(report),
        "subject": tables.subject(report),
        "outcomes": tables.outcomes_table(report),
        "decisions": tables.decisions_table(report),
    }
