"""The benchmark's results as Markdown tables, and its one chart."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.harness.tables import LARGER, TABLES
from wocbots.privacy.budget import EPSILON
from wocbots.reports.charts import BLUE, GREY, chart

HIDDEN = f"hidden labels, ε = {EPSILON:g}"
CHARTED = {
    "All four parties present": [
        "LightGBM",
        "four parties",
        HIDDEN,
        "stack of parties",
        "average of parties",
        "best party alone",
    ],
    "One party away": [
        "four parties, one away",
        f"{HIDDEN}, one away",
        "average of the other three",
        "LightGBM, one party imputed",
    ],
}
SPOKEN = {
    "LightGBM": "LightGBM, all columns pooled",
    "four parties": "WoC-Bots, in-house",
    "four parties, one away": "WoC-Bots, in-house",
    HIDDEN: "WoC-Bots, labels hidden (default)",
    f"{HIDDEN}, one away": "WoC-Bots, labels hidden (default)",
}


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]) + "\n"


def by_table(results: pd.DataFrame, score: str) -> pd.DataFrame:
    means = results.pivot_table(score, "model", "table", sort=False)[list(TABLES)]
    return means.assign(**{"mean": means.mean(axis=1), "five larger": means[list(LARGER)].mean(axis=1)})


def score_table(results: pd.DataFrame, score: str) -> str:
    means = by_table(results, score)
    return markdown(
        [score, *means.columns],
        ([model, *(f"{each:.4f}".removeprefix("0") for each in row)] for model, row in means.iterrows()),
    )


def draw(results: pd.DataFrame, path: Path) -> None:
    means, places = by_table(results, "auc")["mean"], []
    with chart(6.4, 3.7) as axes:
        for group, models in CHARTED.items():
            places.append(group)
            for model in means[models].sort_values(ascending=False).index:
                colour = BLUE if SPOKEN.get(model, "").startswith("WoC-Bots") else GREY
                axes.plot(means[model], len(places), "o", color=colour, markersize=8)
                axes.annotate(
                    f"{means[model]:.3f}",
                    (means[model], len(places)),
                    (8, 0),
                    textcoords="offset points",
                    va="center",
                )
                places.append(SPOKEN.get(model, model))
        axes.set_yticks(range(len(places)), places)
        for label in axes.get_yticklabels():
            label.set_fontweight("bold" if label.get_text() in CHARTED else "normal")
        axes.tick_params(left=False)
        axes.set(ylim=(len(places) - 0.4, -0.6), xlabel="mean ROC AUC over seven tables")
        axes.margins(x=0.2)
        axes.grid(axis="y", color="#eef0f3")
        axes.figure.savefig(path, dpi=130)
