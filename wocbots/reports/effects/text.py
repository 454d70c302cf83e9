"""Effects in words and as tables. The page shares the words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from textwrap import fill

import numpy as np

from wocbots.crowd.explain.effects import DEVIATIONS, ColumnEffect, EffectsReport
from wocbots.crowd.rules.registry import unit_named
from wocbots.data.escaping import printable
from wocbots.reports.page import Table
from wocbots.reports.short_names import short_names, shortened
from wocbots.reports.terminal import WIDTH, percent, table
from wocbots.targets.scales import AddedAmounts, Factors, decimals_for, number_text

SPARKS, SPARK_LENGTH = "▁▂▃▄▅▆▇█", 10
SLIGHT = 0.15  # of a curve's moves one way, below which those the other way don't change its description
ROUNDING = 1e-5  # of a curve's greatest effect


@dataclass(frozen=True)
class EffectsWording:
    report: EffectsReport

    @property
    def title(self) -> str:
        return f"Effects on {shortened(self.report.subject, 90)}"

    @property
    def legend(self) -> str:
        unit, outputs = self.report.unit, self.report.outputs
        label = f'"{shortened(outputs[0])}"' if outputs[0] else "the positive label"
        if outputs[1:]:
            label = "each class"
        effect = {
            Factors.name: "the factor by which a value multiplies the average",
            AddedAmounts.name: "the amount that a value adds to the average",
            DEVIATIONS: "what a value adds to the average, in standard deviations of the label",
        }.get(unit, f"what a value adds to the average {unit_named(unit).name} for {label}")
        return f"An effect is {effect}. A column's importance is the mean size of its effect over the training rows."

    @property
    def notes(self) -> list[str]:
        protected = ", ".join(f'"{shortened(name)}"' for name in self.report.protected)
        return [*([f"Protected, and never read: {protected}."] if protected else []), *self.report.notes]

    @cached_property
    def scale(self) -> tuple[float, float]:
        """Return the least and the greatest effect. All curves are drawn between them, so they can be compared."""
        effects = [
            each for column in self.report.columns for point in column.points for each in point.effects
        ]
        return min([0.0, *effects]), max([0.0, *effects])

    def figure(self, effect: float, sign: str = "+") -> str:
        if self.report.unit == Factors.name:
            return f"\N{MULTIPLICATION SIGN}{np.exp(effect):,.2f}"
        is_amount = self.report.unit == AddedAmounts.name
        return number_text(effect, decimals_for(self.report.columns[0].importance) if is_amount else 2, sign)

    def shape(self, column: ColumnEffect, output: int) -> str:
        """Describe a curve. A category has none."""
        if len(curve := curve_of(column, output)) < 2:
            return ""
        steps = np.diff(curve)
        steps[np.abs(steps) <= ROUNDING * np.abs(curve).max()] = 0
        up, down = steps.clip(min=0).sum(), -steps.clip(max=0).sum()
        way = "rises" if up > down else "falls"
        if not up + down:
            return "flat"
        if min(up, down) > SLIGHT * max(up, down):
            return "goes both ways"
        return f"mostly {way}" if min(up, down) else f"only {way}"

    def values_table(self, column: ColumnEffect, heading: str) -> Table:
        """Return a row for each of the column's values, with its effect."""
        outputs = self.report.outputs
        short = short_names([*outputs, *(point.label for point in column.points)])
        effects = [short[name] for name in outputs] if outputs[1:] else ["effect"]
        rows = [
            [short[point.label], percent(point.share), *map(self.figure, point.effects)]
            for point in column.points
        ]
        return Table([heading, "rows", *effects], rows)


def curve_of(column: ColumnEffect, output: int) -> list[float]:
    return [point.effects[output] for point in column.points if point.value is not None]


def effects_text(report: EffectsReport, in_full: Sequence[ColumnEffect] = ()) -> str:
    """Return a line for each column or, if some are wanted `in_full`, a table of each one's values."""
    words = EffectsWording(report)
    tables = [words.values_table(each, shortened(each.column)).text() for each in in_full]
    ending = "\n".join(fill(printable(each), WIDTH) for each in [words.legend, *words.notes])
    return "\n".join([f"{printable(words.title)}:", "\n\n".join([*(tables or [_summary(words)]), ending])])


def _summary(words: EffectsWording) -> str:
    report, rows = words.report, []
    short = short_names((each.column for each in report.columns), 24)
    classes = short_names(report.outputs, 16)
    for column in report.columns:
        for output, name in enumerate(report.outputs):
            lead = ("", "") if output else (short[column.column], words.figure(column.importance, ""))
            ranked = sorted(column.points, key=lambda point: point.effects[output])
            lowest, highest = (
                f"{words.figure(each.effects[output])} at {shortened(each.label, 20)}"
                for each in (ranked[0], ranked[-1])
            )
            curve = _sparkline(curve_of(column, output), *words.scale)
            shape = words.shape(column, output) + (" (monotonic)" if column.constraint else "")
            rows.append([*lead, classes[name] if report.outputs[1:] else "", lowest, highest, curve, shape])
    return table(("column", "importance", "class", "lowest", "highest", "curve", "shape"), rows, numbers=[1])


def _sparkline(curve: Sequence[float], low: float, high: float) -> str:
    """Draw a curve in a few characters."""
    if len(curve) < 2:
        return ""
    heights = np.interp(np.linspace(0, len(curve) - 1, SPARK_LENGTH), range(len(curve)), curve) - low
    return "".join(SPARKS[round(each)] for each in heights / (high - low or 1) * (len(SPARKS) - 1))
