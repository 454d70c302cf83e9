"""The paper's Figures 2 to 4, from our scores. Each mark is the mean over the seeds, with one deviation either side."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from benchmarks.paper.design import FIGURE_2, FIGURE_3
from benchmarks.paper.tables import Results
from wocbots.data.writing import whole_file
from wocbots.reports.charts import BLUE, GREEN, GREY, INK, ORANGE, SKY, chart

LOOKS = {  # label, colour and marker
    "MLP": ("MLP", ORANGE, "s"),
    "unweighted": ("Unweighted", SKY, "v"),
    "accuracy": ("By accuracy", GREEN, "^"),
    "trust": ("By trust", BLUE, "o"),
    "no meetings": ("By trust, no meetings", GREY, "D"),
}
PAPER_BEST = {
    "trust": (20, 76.3),
    "MLP": (40, 76.8),
}  # the only points of Figure 4 that the paper's text gives


def draw_plots(results: Results, folder: Path) -> None:
    figures: dict[int, tuple[Callable[[Axes, Results], None], float]] = {
        2: (_figure_2, 4.6),
        3: (_figure_3, 3.8),
        4: (_figure_4, 3.6),
    }
    for number, (draw, height) in figures.items():
        with chart(6.4, height) as axes, whole_file(folder / f"paper-figure-{number}.svg") as draft:
            draw(axes, results)
            axes.figure.legend(
                loc="outside upper center", ncols=5, columnspacing=1, handletextpad=0.4, fontsize=9
            )
            axes.figure.savefig(draft, metadata={"Date": None})


def _figure_2(axes: Axes, results: Results) -> None:
    _compare(axes, results, "figure 2", {setup: setup for setup in FIGURE_2}, list(LOOKS))


def _figure_3(axes: Axes, results: Results) -> None:
    labels = {setup: f"{setup}\n{len(subsets)} agents" for setup, subsets in FIGURE_3.items()}
    _compare(axes, results, "figure 3", labels, ["MLP", "trust", "no meetings"])


def _compare(axes: Axes, results: Results, part: str, labels: Mapping[str, str], methods: list[str]) -> None:
    places = np.arange(len(labels))
    for order, method in enumerate(methods):
        seeds = np.array([results.of(part, setup, method) for setup in labels])
        label, colour, marker = LOOKS[method]
        heights = places + (order + 1) / (len(methods) + 1) - 0.5
        spread = seeds.std(axis=1, ddof=1)
        axes.errorbar(
            seeds.mean(axis=1), heights, xerr=spread, fmt=marker, c=colour, ms=4.5, lw=1, label=label
        )
    for place in places[::2]:
        axes.axhspan(place - 0.5, place + 0.5, color=GREY, alpha=0.1, lw=0)
    axes.set_yticks(places, labels.values())
    axes.set(xlabel="Accuracy, %", ylim=(len(labels) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)


def _figure_4(axes: Axes, results: Results) -> None:
    for method, label in (("trust", "Five agents"), ("MLP", "MLP")):
        curve, (_, colour, marker) = results.curve(method), LOOKS[method]
        mean, spread = curve.mean(axis=1), curve.std(axis=1)
        axes.plot(mean, c=colour, marker=marker, ms=3, label=label)
        axes.fill_between(mean.index, mean - spread, mean + spread, color=colour, alpha=0.15, lw=0)
        axes.plot(
            *PAPER_BEST[method], "*", c=colour, mec=INK, mew=0.5, ms=11, label=f"{label}: the paper's best"
        )
    axes.set(xlabel="Epochs", ylabel="Accuracy, %")
    axes.grid(alpha=0.3)
