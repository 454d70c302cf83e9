"""Faults that show when each id's cell is set beside its cell in the last copy, though the column may look as ever."""

import numpy as np
import pandas as pd

from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Categories, Cells, blanks, end_to_end
from wocbots.data.checks.drift import LOG_FACTOR, STANDARD_ERRORS, SUDDEN, difference, profile_of, rescaled
from wocbots.data.columns.column import Column

MOST_CODES = 50  # a column with no more distinct numbers than this may hold codes
NEARLY_ALL = 0.75  # of a code's rows, which must have gone to one other code
SHARE_OF_ROWS = 0.05  # that must be renamed, or be in another unit
OTHER_UNIT = 50  # times
OPPOSITE = -0.5  # as a rank correlation
UNRELATED = 0.2
MOST_DAYS = 3 * 365  # by which a typical date may move; Excel's two calendars are four years apart
FEWEST_ROWS = 20
FEWEST_VALUES = 4
ROUNDING = 0.005  # as a log10


def paired_change(before: Cells, after: Cells, column: Column) -> str:
    """Describe how a column has changed for the same ids. The words follow its name, and may quote its cells."""
    filled = ~blanks(before) & ~blanks(after)
    return (
        (filled.any() and _change_of_cells(before[filled], after[filled], column))
        or _shuffled(before, after)
        or difference(profile_of(before, column), after, SUDDEN)
    )


def _change_of_cells(before: Cells, after: Cells, column: Column) -> str:
    if isinstance(before, Categories):
        assert isinstance(after, Categories)
        both = end_to_end([before, after])
        codes = both.codes.reshape(2, -1)
        return _exchanged(codes, both.names, len(both.names)) or _renamed(codes, both.names)
    assert not isinstance(after, Categories)
    if np.array_equal(before, after):
        return ""
    if column.kind == "date":
        days = abs(float(np.median(after - before)))
        return f"has moved by {days / 365.25:.0f} years" if days > MOST_DAYS else ""
    return _exchanged_numbers(before, after) or _in_another_unit(before, after) or _reversed(before, after)


def _destinations(codes: Ints) -> dict[int, tuple[int, int, float]]:
    """Return, for each code whose rows nearly all took one other, that code, its rows and the share that went."""
    (sources, targets), moved = np.unique(codes[:, codes[0] != codes[1]], axis=1, return_counts=True)
    rows = np.bincount(codes[0])[sources]
    return {
        int(sources[each]): (int(targets[each]), int(rows[each]), moved[each] / rows[each])
        for each in np.flatnonzero(moved >= NEARLY_ALL * rows)
    }


def _exchanged(codes: Ints, names: tuple[str, ...], longest: int) -> str:
    """Describe two codes, or a ring of up to `longest`, that have taken each other's rows."""
    destinations = _destinations(codes)
    while destinations:
        path, code = {}, next(iter(destinations))
        while code in destinations:
            path[code] = destinations.pop(code)
            code = path[code][0]
        ring = list(path)[list(path).index(code) :] if code in path else []
        # Cells drawn afresh would give shares that add up to 1 at most.
        excess = sum(path[each][2] for each in ring) - 1
        variance = sum(0.25 / path[each][1] for each in ring)
        if 0 < len(ring) <= longest and excess**2 > (STANDARD_ERRORS - 1) ** 2 * variance:
            others = ", with others" if len(ring) > 2 else ""
            return f'has "{names[ring[0]]}" and "{names[ring[1]]}" swapped{others}'
    return ""


def _exchanged_numbers(before: Floats, after: Floats) -> str:
    """Describe two swapped numbers. Only pairs count, since a count of months goes round in a ring by nature."""
    codes, numbers = pd.factorize(np.concatenate([before, after]))
    if len(numbers) > MOST_CODES:
        return ""
    return _exchanged(codes.reshape(2, -1), tuple(f"{each:g}" for each in numbers), 2)


def _renamed(codes: Ints, names: tuple[str, ...]) -> str:
    was, now = (np.bincount(each, minlength=len(names)) for each in codes)
    renamed = (now[codes[0]] == 0) & (was[codes[1]] == 0) & (was[codes[0]] >= STANDARD_ERRORS)
    if renamed.sum() < max(FEWEST_ROWS, SHARE_OF_ROWS * len(renamed)) or np.count_nonzero(was) == 1:
        return ""
    old, new = codes[:, renamed.argmax()]
    return f'has new names in {renamed.mean():.0%} of its cells, such as "{names[new]}" for "{names[old]}"'


def _in_another_unit(before: Floats, after: Floats) -> str:
    """Describe a change of unit in all rows or some. Monthly payments leap as far, but as often up as down."""
    nonzero = (before != 0) & (after != 0)
    factors = np.log10(np.abs(after[nonzero])) - np.log10(np.abs(before[nonzero]))
    if len(np.unique(before[nonzero])) < FEWEST_VALUES:
        return ""
    if np.ptp(factors) < ROUNDING and abs(factors[0]) >= LOG_FACTOR:  # which no few cells do by chance
        return rescaled(float(factors[0]))
    for least, share in ((np.log10(OTHER_UNIT), SHARE_OF_ROWS), (LOG_FACTOR, NEARLY_ALL)):
        leaps = factors[np.abs(factors) >= least]
        if abs(np.sign(leaps).sum()) > max(share * len(factors), STANDARD_ERRORS * np.sqrt(len(leaps))):
            return f"{rescaled(float(np.median(leaps)))} in {len(leaps) / len(factors):.0%} of its cells"
    return ""


def _reversed(before: Floats, after: Floats) -> str:
    is_reversed = _rank_correlation(before, after) < min(OPPOSITE, -STANDARD_ERRORS / len(before) ** 0.5)
    return "runs the other way: what was high is low" if is_reversed else ""


def _shuffled(before: Cells, after: Cells) -> str:
    """Describe a column that was sorted on its own. Ranks that are given afresh stay related, and pass."""
    if isinstance(before, Categories) or isinstance(after, Categories):
        return ""
    if np.array_equal(before, after, equal_nan=True) or len(np.unique(before)) < FEWEST_ROWS:
        return ""
    same_cells = np.array_equal(np.sort(before), np.sort(after), equal_nan=True)
    is_shuffled = same_cells and _rank_correlation(before, after) < UNRELATED
    return "holds the same values at other ids" if is_shuffled else ""


def _rank_correlation(before: Floats, after: Floats) -> float:
    """Return the rank correlation of the rows with no blank, or 0 for a constant."""
    ranks = pd.DataFrame({"before": before, "after": after}).dropna().rank()
    return float(ranks["before"].corr(ranks["after"])) if (ranks.std() > 0).all() else 0
