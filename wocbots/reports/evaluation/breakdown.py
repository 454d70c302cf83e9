"""An evaluation's scores, calibration and ratios, for each value of a column or each month of its dates."""

import calendar
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from wocbots.data.arrays import Bools, Floats
from wocbots.data.cells import Categories
from wocbots.data.columns.inference import infer_column
from wocbots.data.columns.parsing import parse_column
from wocbots.data.escaping import printable
from wocbots.data.spelling import spell
from wocbots.reports.evaluation.evaluation import Evaluation, Part
from wocbots.reports.evaluation.formats import rounded, score_cell
from wocbots.reports.page import MISSING, Table
from wocbots.reports.short_names import short_names, shortened
from wocbots.reports.terminal import percent
from wocbots.training.estimates import Estimate, ratio_between

MOST_PARTS = 40
BANDS = 5  # how many bands a column of over MOST_PARTS different numbers is cut into
MOST_GROUPS = 10  # into which rows are ranked by their verdicts
ROWS_A_GROUP = 20  # the least that such a group has, on average
RATIOS_A_TABLE = 4  # so that it fits a terminal

# The heading of each score that a part may have, and how the score is written.
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "called": ("called positive", percent),
    "recall": ("recall", percent),
    "false_alarms": ("false alarm rate", percent),
    "roc_auc": ("ROC AUC", score_cell),
    "d2": ("D²", score_cell),
    "mean_absolute_error": ("mean absolute error", rounded),
    "interval_coverage": ("within interval", lambda covered: percent(covered.value)),
}


@dataclass(frozen=True)
class Parts:
    """Which part of the table each row is in."""

    column: str
    cells: Categories  # a row that is blank here is in no part
    in_order: bool  # whether the parts have an order, as months and numbers do

    @property
    def members(self) -> list[tuple[str, Bools]]:
        """Return the name and the rows of each part that has any."""
        names, codes = self.cells.names, self.cells.codes
        return [(names[code], codes == code) for code in np.unique(codes[codes >= 0])]


@dataclass(frozen=True)
class Breakdown:
    column: str
    in_order: bool
    parts: list[Part]
    quantity: str  # what a verdict's figure is: a probability, a share of the votes or a prediction
    reference: str = ""  # the part that the ratios are to, if parts were compared

    @property
    def miscalibrated(self) -> list[str]:
        return [each.name for each in self.parts if each.calibration and each.calibration.is_off]

    def table(self, result: Evaluation) -> Table:
        short, rows = short_names(each.name for each in self.parts), []
        for part in self.parts:
            said, seen = result.calibration_cells(part.calibration) if part.calibration else [MISSING] * 2
            if part.name in self.miscalibrated:
                said = f"* {said}"
            scores = (
                MISSING if each is None else _COLUMNS[name][1](each) for name, each in part.scores.items()
            )
            rows.append([short[part.name], f"{part.rows:,}", f"{part.undecided:,}", said, seen, *scores])
        header = shortened(self.column), "rows", "no verdict", f"mean {self.quantity}", result.words.seen
        cells = Table((*header, *(_COLUMNS[name][0] for name in self.parts[0].scores)), rows)
        if any(each.undecided for each in self.parts):
            return cells
        return cells.columns(0, 1, *range(3, len(cells.header)))

    @property
    def ratios_title(self) -> str:
        short = short_names(each.name for each in self.parts)
        return f'As ratios to "{short[self.reference]}", the largest group, with 95% intervals'

    def ratio_tables(self) -> list[Table]:
        """Return the ratios of every part but the reference, a few rates to a table."""
        short, rates = short_names(each.name for each in self.parts), list(self.parts[0].ratios)
        others, tables = [each for each in self.parts if each.name != self.reference], []
        for start in range(0, len(rates), RATIOS_A_TABLE):
            some = rates[start : start + RATIOS_A_TABLE]
            rows = [[short[part.name], *(score_cell(part.ratios[rate]) for rate in some)] for part in others]
            header = (rate if '"' in rate else rate.replace("_", " ") for rate in some)
            tables.append(Table((shortened(self.column), *header), rows))
        return tables

    def text(self, result: Evaluation) -> str:
        star = f"\n* Further from {result.words.seen_in_full} than chance explains."
        scores = self.table(result).text() + (star if self.miscalibrated else "")
        ratios = "\n\n".join(each.text() for each in self.ratio_tables())
        return f"{scores}\n\n{printable(self.ratios_title)}:\n{ratios}" if ratios else scores

    def as_json(self) -> dict[str, object]:
        return vars(self) | {"parts": [each.as_json() for each in self.parts]}


def parts_by(frame: pd.DataFrame, name: str) -> Parts:
    column = infer_column(frame, name)
    cells = parse_column(frame, column)
    if isinstance(cells, Categories):
        named = _by_category(cells, frame[column.name])
    else:
        named = _by_month(cells) if column.kind == "date" else _by_number(cells)
    codes = np.where(named.codes < 0, len(named.names), named.codes)
    in_order = not isinstance(cells, Categories) or bool(_calendar_places(cells.names))
    return Parts(column.name, Categories((*named.names, "(blank)"), codes), in_order)


def break_down(result: Evaluation, parts: Parts) -> Breakdown:
    members, found = parts.members, []
    for name, among in members:
        counts = int(among.sum()), int((among & ~result.decided).sum())
        calibration = result.calibration(among, tests=len(members))
        found.append(Part(name, *counts, calibration, {}, result.part_scores(among)))
    return Breakdown(parts.column, parts.in_order, found, result.words.quantity)


def compare_parts(result: Evaluation, parts: Parts) -> Breakdown:
    """Return the breakdown, with each part's rates as ratios to those of the part that has the most cases."""
    breakdown, members = break_down(result, parts), [among for _, among in parts.members]
    if len(members) < 2:
        return breakdown
    rates = [result.rates(each) for each in members]
    largest = int(np.argmax([result.weights[each].sum() for each in members]))
    ratios = [
        {name: ratio_between(own[name], usual) for name, usual in rates[largest].items()} for own in rates
    ]
    ratios[largest] = {name: each and Estimate(1.0, 1.0, 1.0) for name, each in ratios[largest].items()}
    compared = [replace(part, ratios=own) for part, own in zip(breakdown.parts, ratios, strict=True)]
    return replace(breakdown, parts=compared, reference=compared[largest].name)


def rank_groups(figures: Floats) -> Floats:
    """Number groups of about one size, from the lowest figures up. Tied rows share a group, whatever their order."""
    count = min(max(len(figures) // ROWS_A_GROUP, 1), MOST_GROUPS)
    return np.ceil(pd.Series(figures).rank().to_numpy() * count / max(len(figures), 1))


def _by_category(cells: Categories, written: "pd.Series[str]") -> Categories:
    """Group rows by the commonest values, in order and as first spelled, and put the rest together."""
    codes, firsts, counts = np.unique(cells.codes, return_index=True, return_counts=True)
    spelled = {
        code: spell(written.iloc[row]).strip() for code, row in zip(codes.tolist(), firsts, strict=True)
    }
    by_size = [code for code in codes[np.argsort(-counts, kind="stable")].tolist() if code >= 0]
    order = _calendar_places(cells.names) or list(map(_natural_key, cells.names))
    kept = sorted(by_size[: MOST_PARTS - (len(by_size) > MOST_PARTS)], key=order.__getitem__)
    places = np.append(np.full(len(cells.names), len(kept)), -1)
    places[kept] = np.arange(len(kept))
    return Categories(
        (*map(spelled.__getitem__, kept), f"({len(by_size) - len(kept):,} others)"), places[cells.codes]
    )


def _calendar_places(names: Sequence[str]) -> list[str]:
    """Return keys that put the names of months, or of weekdays, in the calendar's order, and any others after them.

    There are none unless over two names in three are the calendar's, since a few people may be called April or May.
    """
    for periods in (calendar.month_name[1:], calendar.day_name[:]):
        spellings = {
            full[:letters].lower(): f"{place:02}"
            for place, full in enumerate(periods)
            for letters in (3, 4, 5, None)
        }
        places = [spellings.get(name.lower().removesuffix("."), "") for name in names]
        if 3 * sum(map(bool, places)) > 2 * len(names):
            return [place or f"~{_natural_key(name)}" for place, name in zip(places, names, strict=True)]
    return []


def _natural_key(name: str) -> str:
    """Return a key that puts "week 9" before "week 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _by_month(days: Floats) -> Categories:
    """Group rows by month, or by year if the months are too many."""
    dates = np.floor(days).astype("datetime64[D]")
    periods = dates.astype("datetime64[M]")
    if len(np.unique(periods[~np.isnan(days)])) > MOST_PARTS:
        periods = dates.astype("datetime64[Y]")
    codes, names = pd.factorize(pd.Series(periods.astype(str)).mask(np.isnan(days)), sort=True)
    return Categories(tuple(names), codes)


def _by_number(numbers: Floats) -> Categories:
    """Group rows by value or, if the values are too many, into bands with about as many rows each."""
    codes, values = pd.factorize(numbers, sort=True)
    if len(values) <= MOST_PARTS:
        return Categories(tuple(map(spell, values)), codes)
    cuts = np.nanquantile(numbers, np.arange(1, BANDS) / BANDS, method="lower")
    codes, bands = pd.factorize(np.where(codes < 0, np.nan, np.searchsorted(cuts, numbers)), sort=True)
    within = [numbers[codes == band] for band in range(len(bands))]
    ends = {end for each in within for end in (each.min(), each.max())}
    digits = next(count for count in range(7, 18) if len({f"{end:.{count}g}" for end in ends}) == len(ends))
    return Categories(
        tuple(f"{each.min():,.{digits}g} to {each.max():,.{digits}g}" for each in within), codes
    )
