"""An evaluation's rates and calibration, for each value of a column or each month of its dates."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wocbots.data.arrays import Bools, Floats
from wocbots.data.cells import Categories
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse
from wocbots.data.spelling import spell
from wocbots.reports.evaluation.intervals import Estimate, share_of
from wocbots.reports.evaluation.scores import Evaluation
from wocbots.reports.page import MISSING, Table, number
from wocbots.reports.short_names import short_names, shortened
from wocbots.reports.terminal import percent
from wocbots.training.roc_auc import QUANTILE
from wocbots.training.scores import score

MOST_PARTS = 40
BANDS = 5  # how many bands a column of over MOST_PARTS different numbers is cut into
LEAST_GAP = (
    0.02  # the least gap between probability and rate that is worth a warning, however many rows show it
)


@dataclass(frozen=True)
class Parts:
    """Which part of the table each row is in."""

    column: str
    cells: Categories  # with no blanks
    in_order: bool  # whether the parts have an order, as months and numbers do


@dataclass(frozen=True)
class Calibration:
    """How the probabilities compare with the labels, on the rows that got a verdict."""

    said: float  # the mean probability
    seen: Estimate  # the share that was positive
    is_off: bool  # whether the two differ by more than chance explains


@dataclass(frozen=True)
class Part:
    name: str
    rows: int
    undecided: int
    called: float  # the share of its rows that were given the positive label
    recall: float | None  # that share among its positive rows
    false_alarms: float | None  # and among its negative ones
    roc_auc: Estimate | None
    calibration: Calibration | None


@dataclass(frozen=True)
class Breakdown:
    column: str
    in_order: bool
    parts: list[Part]
    quantity: str  # what a verdict's figure is: a probability, or a share of the votes

    @property
    def miscalibrated(self) -> list[str]:
        return [each.name for each in self.parts if each.calibration and each.calibration.is_off]

    def table(self) -> Table:
        counts = shortened(self.column), "rows", "no verdict"
        rates = "called positive", "recall", "false alarm rate", "ROC AUC"
        short = short_names(each.name for each in self.parts)
        rows = [[short[each.name], *_figures(each)] for each in self.parts]
        return Table((*counts, f"mean {self.quantity}", "were positive", *rates), rows)


def parts_by(frame: pd.DataFrame, name: str) -> Parts:
    (column,), _ = choose_columns(frame, [name], keep_all=True)
    cells = parse(frame, [column])[column.name]
    if isinstance(cells, Categories):
        named = _by_category(cells, frame[column.name])
    else:
        named = _by_month(cells) if column.kind == "date" else _by_number(cells)
    codes = np.where(named.codes < 0, len(named.names), named.codes)
    in_order = not isinstance(cells, Categories) or bool(_calendar_places(cells.names))
    return Parts(column.name, Categories((*named.names, "(blank)"), codes), in_order)


def break_down(result: Evaluation, parts: Parts) -> Breakdown:
    used = np.unique(parts.cells.codes).tolist()
    found = [_part(result, parts.cells.names[code], parts.cells.codes == code, len(used)) for code in used]
    return Breakdown(parts.column, parts.in_order, found, result.unit.quantity)


def calibration_of(result: Evaluation, rows: Bools, tests: int = 1) -> Calibration | None:
    """Return the calibration of these rows, or None if none of them got a verdict.

    Chance flags any one of several `tests` only 1 time in 20. Shares of votes are never flagged.
    """
    rows = rows & result.decided
    labels, groups = result.rows.positive[rows], result.groups[rows]
    seen, widened = share_of(labels, groups), share_of(labels, groups, 1 - (1 - QUANTILE) / tests)
    if not (seen and widened):
        return None
    said = float(result.probability[rows].mean())
    is_off = not widened.low <= said <= widened.high and abs(said - seen.value) >= LEAST_GAP
    return Calibration(said, seen, is_off and result.unit.is_probability)


def _part(result: Evaluation, name: str, rows: Bools, among: int) -> Part:
    labels, yes = result.rows.positive[rows], result.called_positive[rows]
    scores = score(result.probability[rows], labels, result.base_rate, groups=result.groups[rows])
    recall, false_alarms = (float(yes[side].mean()) if side.any() else None for side in (labels, ~labels))
    auc = scores.roc_auc if scores.undecided < scores.rows else None
    low, high = scores.roc_auc_low, scores.roc_auc_high
    return Part(
        *(name, scores.rows, scores.undecided, float(yes.mean()), recall, false_alarms),
        None if auc is None or low is None or high is None else Estimate(auc, low, high),
        calibration_of(result, rows, among),
    )


def _figures(part: Part) -> list[str]:
    said = seen = auc = MISSING
    if found := part.calibration:
        said = f"* {percent(found.said)}" if found.is_off else percent(found.said)
        seen = f"{percent(found.seen.value)} ({100 * found.seen.low:.0f} to {100 * found.seen.high:.0f})"
    if part.roc_auc:
        auc = f"{number(part.roc_auc.value, 2)} ({part.roc_auc.low:.2f} to {part.roc_auc.high:.2f})"
    rates = [
        MISSING if each is None else percent(each) for each in (part.called, part.recall, part.false_alarms)
    ]
    return [f"{part.rows:,}", f"{part.undecided:,}", said, seen, *rates, auc]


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
    """Return keys that put the names of months, or of weekdays, in the calendar's order. Other names get none."""
    for periods in (calendar.month_name[1:], calendar.day_name[:]):
        spellings = {
            full[:letters].lower(): f"{place:02}"
            for place, full in enumerate(periods)
            for letters in (3, 4, 5, None)
        }
        places = [spellings.get(name.lower().removesuffix("."), "") for name in names]
        if all(places):
            return places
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
