"""A team's panels as one HTML page."""

from collections.abc import Sequence

from markupsafe import Markup

from wocbots.games.panels.panel import Panel
from wocbots.games.reports import panel as findings
from wocbots.reports.charts import BLUE, GREY, ORANGE, chart, inline_svg
from wocbots.reports.page import render_page


def panels_page(panels: Sequence[Panel]) -> str:
    return render_page(
        "panels.html",
        "The team's forecasts",
        "wocbots.games.reports",
        panels=panels,
        findings=findings,
        trust_chart=_trust_chart,
    )


def _trust_chart(panel: Panel) -> Markup:
    assert panel.score is not None
    with chart(6.4, 3.4) as axes:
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
