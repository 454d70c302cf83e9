"""The charts of an evaluation report."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter, StrMethodFormatter
from sklearn import metrics

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.reports.charts import BLUE, GREY, INK, ORANGE, chart, inline_svg
from wocbots.reports.evaluation.breakdown import Breakdown, rank_groups
from wocbots.reports.evaluation.classes import Classified, SeveralClasses
from wocbots.reports.evaluation.evaluation import Evaluation
from wocbots.reports.evaluation.formats import counted_text
from wocbots.reports.evaluation.numbers import Numbers
from wocbots.reports.evaluation.yes_or_no import YesOrNo
from wocbots.reports.short_names import short_names
from wocbots.targets.intervals import COVERAGE
from wocbots.training.estimates import Estimate, share_of

MOST_NAMED = 60  # the most agents that the map's axes name
MOST_WITH_NUMBERS = 8  # the most agents or classes for which a map's cells show numbers
LONGEST_NAME = 18


def roc_curve(result: YesOrNo) -> Markup:
    labels, yes = result.happened, result.called_positive
    false_alarms, found, _ = metrics.roc_curve(labels, result.as_scored, sample_weight=result.weights)
    # A million rows would make a path of megabytes, which looks the same as this.
    corners = np.unique(np.column_stack([false_alarms, found]).round(3), axis=0)
    with chart(height=4.2) as axes:
        _unit_square(axes, "False positive rate", "True positive rate")
        axes.plot(*corners.T, c=BLUE, label=f"ROC AUC {metrics.auc(false_alarms, found):.3f}")
        chosen = result.average(yes, ~labels), result.average(yes, labels)
        axes.plot(*chosen, "o", c=ORANGE, label=f"Threshold {result.threshold:.3g}")
        axes.legend(loc="lower right")
        return inline_svg(axes, "The ROC curve")


def calibration_groups(probability: Floats, labels: Bools, cases: Ints, weights: Floats) -> pd.DataFrame:
    """Return groups of about one size, with the mean probability `said`, the share `seen` positive and its interval.

    Rows that share a number in `cases` are one piece of evidence.
    """
    ranks, groups = rank_groups(probability), []
    for rows in (ranks == each for each in np.unique(ranks)):
        seen = share_of(labels[rows], cases[rows], weights=weights[rows])
        assert seen
        groups.append((np.average(probability[rows], weights=weights[rows]), seen.value, seen.low, seen.high))
    return pd.DataFrame(groups, columns=["said", "seen", "low", "high"])


def calibration_curve(result: Classified) -> Markup:
    rows = result.decided
    groups = calibration_groups(
        result.probability[rows], result.happened[rows], result.groups[rows], result.weights[rows]
    )
    with chart(height=4.2) as axes:
        _unit_square(axes, f"{result.words.quantity.capitalize()} given", f"Rows that {result.words.seen}")
        axes.vlines(groups["said"], groups["low"], groups["high"], color=BLUE, alpha=0.4)
        axes.plot(groups["said"], groups["seen"], "o-", c=BLUE, ms=4.5)
        return inline_svg(axes, "The calibration curve")


def calibration_by_part(breakdown: Breakdown, result: Evaluation, across: str = "") -> Markup:
    found = [each.calibration for each in breakdown.parts if each.calibration]
    short = short_names((each.name for each in breakdown.parts), LONGEST_NAME)
    names = [short[each.name] for each in breakdown.parts if each.calibration]
    line, words = "-" if breakdown.in_order else "", result.words
    with chart(4.6 if across else min(4.6 + 0.12 * len(found), 9), 3.8) as axes:
        _estimates(axes, [each.seen for each in found], line, words.seen.capitalize())
        axes.plot([each.said for each in found], f"D{line}", c=ORANGE, ms=4.5, label=f"Mean {words.quantity}")
        _name_parts(axes, names, across)
        if isinstance(result, Classified):
            axes.set(ylim=(0, None))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        else:
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:z,.10g}"))
        axes.figure.legend(loc="outside upper center", ncols=2)
        return inline_svg(axes, f"The mean {words.quantity} and {words.seen_in_full}, part by part")


def coverage_by_decile(result: Numbers, across: str) -> Markup:
    parts = result.deciles.parts
    with chart(height=3.8) as axes:
        _estimates(axes, [each.scores["interval_coverage"] for each in parts], "", "Labels within")
        axes.axhline(COVERAGE, ls="--", c=ORANGE, lw=1.5, label="Promised")
        _name_parts(axes, [each.name for each in parts], across)
        axes.set(ylim=(min(0.5, axes.get_ylim()[0]), 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.figure.legend(loc="outside upper center", ncols=2)
        return inline_svg(axes, "The share of labels within their intervals, from the lowest predictions up")


def confusion_map(result: SeveralClasses) -> Markup:
    names = result.short_labels(LONGEST_NAME)
    called = names if result.decided.all() else [*names, "(no verdict)"]
    counts = result.confusion[:, : len(called)]
    totals = counts.sum(axis=1, keepdims=True)
    shares, side = counts / np.where(totals > 0, totals, 1), 4.4 + 0.12 * len(names)
    with chart(side, side * 0.9) as axes:
        cells = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
        axes.set_xticks(range(len(called)), called, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Called", ylabel="Were")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        if len(names) <= MOST_WITH_NUMBERS:
            _write_figures(axes, counts, shares > 0.6, counted_text)
        else:
            axes.figure.colorbar(cells, shrink=0.6, format=PercentFormatter(1))
        return inline_svg(axes, "The confusion matrix")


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
            _write_figures(axes, values, values > lowest + 0.6 * (1 - lowest), "{:z.2f}".format)
        axes.figure.colorbar(cells, shrink=0.6)
        return inline_svg(axes, "The correlation of each two agents' first opinions")


def _estimates(axes: Axes, found: Sequence[Estimate], line: str, label: str) -> None:
    lows, highs = [each.low for each in found], [each.high for each in found]
    axes.vlines(range(len(found)), lows, highs, color=BLUE, alpha=0.4)
    axes.plot([each.value for each in found], f"o{line}", c=BLUE, ms=4.5, label=label)


def _name_parts(axes: Axes, names: Sequence[str], across: str) -> None:
    """Label the axis with the parts. Those with a title `across` them are numbered, so they need no slant."""
    axes.set_xticks(range(len(names)), names)
    if not across:
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set(xlim=(-0.5, len(names) - 0.5), xlabel=across)


def _write_figures(axes: Axes, values: Floats, dark: Bools, spell: Callable[[float], str]) -> None:
    for row, column in np.argwhere(~np.isnan(values)):
        colour = "white" if dark[row, column] else INK
        axes.text(column, row, spell(values[row, column]), ha="center", va="center", color=colour, fontsize=9)


def _unit_square(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], "--", c=GREY, lw=1)
    axes.set(xlabel=across, ylabel=up, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
