"""A team's panels as one HTML page."""

from collections.abc import Sequence
from dataclasses import replace

from markupsafe import Markup

from wocbots.games.panels.panel import Panel
from wocbots.games.reports import panel as findings
from wocbots.reports.charts import BLUE, GREY, ORANGE, chart, inline_svg
from wocbots.reports.page import Table, number, render_page


def panels_page(panels: Sequence[Panel], top: int) -> str:
    """Return the page. A table shows its `top` first rows, and folds the rest away."""
    return render_page(
        "panels.html",
        "The team's forecasts",
        "wocbots.games.reports",
        panels=panels,
        findings=findings,
        contents=_contents(panels),
        split=lambda table: (replace(table, rows=table.rows[:top]), replace(table, rows=table.rows[top:])),
        trust_chart=_trust_chart,
    )


def _contents(panels: Sequence[Panel]) -> Table:
    """Return a row for each panel, with a link to it."""
    rows = []
    for place, panel in enumerate(panels, start=1):
        score, link = panel.score, Markup('<a href="#panel-{0}">Panel {0}</a>').format(place)
        figures = (score.pooled, score.mean) if score else (None, None)
        rows.append([link, (score and score.winner) or "unclear", *map(number, figures)])
    return Table(("Panel", "Better", "Pooled Brier", "Mean's Brier"), rows, labels=2)


def _trust_chart(panel: Panel) -> Markup:
    assert panel.score is not None
    with chart() as axes:
        axes.axhline(1, color=GREY, linewidth=0.8)
        people = panel.forecasters
        axes.scatter(people["brier"], people["trust"], s=18, color=BLUE, label="a person")
        axes.axvline(panel.score.pooled, color=ORANGE, label="the pool")
        axes.axvline(panel.score.mean, color=GREY, linestyle="--", label="the plain mean")
        axes.set(xlabel="Brier score (lower is better)", ylabel="Trust (1 is an equal say)")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
        return inline_svg(
            axes, "Each person's trust against their Brier score, beside the pool's and the mean's"
        )
