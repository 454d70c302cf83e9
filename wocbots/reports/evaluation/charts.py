"""The charts of an evaluation report."""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn import metrics

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.reports.charts import BLUE, GREY, INK, ORANGE, chart, inline_svg
from wocbots.reports.evaluation.breakdown import Breakdown
from wocbots.reports.evaluation.intervals import share_of
from wocbots.reports.short_names import short_names

MOST_GROUPS = 10
ROWS_A_GROUP = 20  # the least that a calibration group has, on average
MOST_NAMED = 60  # the most agents that the map's axes name
MOST_WITH_NUMBERS = 8  # the most agents for which the map's cells show numbers
LONGEST_NAME = 18


def roc_curve(probability: Floats, labels: Bools, yes: Bools, threshold: float) -> Markup:
    false_alarms, found, _ = metrics.roc_curve(labels, probability)
    # A million rows would make a path of megabytes, which looks the same as this.
    corners = np.unique(np.column_stack([false_alarms, found]).round(3), axis=0)
    with chart(height=4.2) as axes:
        _unit_square(axes, "False positive rate", "True positive rate")
        axes.plot(*corners.T, c=BLUE, label=f"ROC AUC {metrics.auc(false_alarms, found):.3f}")
        axes.plot(yes[~labels].mean(), yes[labels].mean(), "o", c=ORANGE, label=f"Threshold {threshold:.3g}")
        axes.legend(loc="lower right")
        return inline_svg(axes, "The ROC curve")


def calibration_groups(probability: Floats, labels: Bools, cases: Ints) -> pd.DataFrame:
    """Return groups of about one size, with the mean probability `said`, the share `seen` positive and its interval.

    Rows that share a number in `cases` are one piece of evidence.
    """
    count = min(max(len(labels) // ROWS_A_GROUP, 1), MOST_GROUPS)
    rows = pd.DataFrame({"said": probability, "seen": labels})
    # Tied rows share a rank, so that their order in the file can't put them in different groups.
    grouped = rows.groupby(np.ceil(rows["said"].rank(pct=True) * count))
    shares = (share_of(labels[seen.index], cases[seen.index]) for _, seen in grouped["seen"])
    low, high = np.transpose([(each.low, each.high) for each in shares if each])
    return grouped.mean().assign(low=low, high=high)


def calibration_curve(probability: Floats, labels: Bools, cases: Ints, quantity: str) -> Markup:
    groups = calibration_groups(probability, labels, cases)
    with chart(height=4.2) as axes:
        _unit_square(axes, f"{quantity.capitalize()} given", "Rows that were positive")
        axes.vlines(groups["said"], groups["low"], groups["high"], color=BLUE, alpha=0.4)
        axes.plot(groups["said"], groups["seen"], "o-", c=BLUE, ms=4.5)
        return inline_svg(axes, "The calibration curve")


def calibration_by_part(breakdown: Breakdown) -> Markup:
    found = [each.calibration for each in breakdown.parts if each.calibration]
    short = short_names((each.name for each in breakdown.parts), LONGEST_NAME)
    names = [short[each.name] for each in breakdown.parts if each.calibration]
    places, seen = range(len(found)), [each.seen for each in found]
    with chart(min(4.6 + 0.12 * len(found), 9), 3.8) as axes:
        axes.vlines(places, [each.low for each in seen], [each.high for each in seen], color=BLUE, alpha=0.4)
        line = "-" if breakdown.in_order else ""
        axes.plot([each.value for each in seen], f"o{line}", c=BLUE, ms=4.5, label="Were positive")
        said = [each.said for each in found]
        axes.plot(said, f"D{line}", c=ORANGE, ms=4.5, label=f"Mean {breakdown.quantity}")
        axes.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set(ylim=(0, None), xlim=(-0.5, len(found) - 0.5))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.figure.legend(loc="outside upper center", ncols=2)
        return inline_svg(
            axes, f"The mean {breakdown.quantity} and the share that was positive, part by part"
        )


def correlation_map(correlations: pd.DataFrame) -> Markup:
    values, count = correlations.to_numpy(), len(correlations)
    side, lowest = min(4.2 + 0.09 * count, 9), float(np.nanmin(values, initial=0.5))
    with chart(side, side * 0.9) as axes:
        shades = colormaps["Blues"].with_extremes(bad=GREY)
        cells = axes.imshow(values, cmap=shades, vmin=lowest, vmax=1, interpolation="none")
        short = short_names(correlations.index, LONGEST_NAME)
        names = [short[name] for name in correlations.index] if count <= MOST_NAMED else []
        axes.set_xticks(range(len(names)), names, rotation=90)
        axes.set_yticks(range(len(names)), names)
        axes.tick_params(length=0, labelsize=9 if count <= 30 else 7)
        axes.spines[:].set_visible(False)
        if count <= MOST_WITH_NUMBERS:
            _write_figures(axes, values, dark_from=lowest + 0.6 * (1 - lowest))
        axes.figure.colorbar(cells, shrink=0.6)
        return inline_svg(axes, "The correlation of each two agents' first opinions")


def _write_figures(axes: Axes, values: Floats, dark_from: float) -> None:
    for row, column in np.argwhere(~np.isnan(values)):
        value = values[row, column]
        colour = "white" if value > dark_from else INK
        axes.text(column, row, f"{value:z.2f}", ha="center", va="center", color=colour, fontsize=9)


def _unit_square(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], "--", c=GREY, lw=1)
    axes.set(xlabel=across, ylabel=up, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
