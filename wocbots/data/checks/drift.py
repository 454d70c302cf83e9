"""How a column's cells are distributed, and whether other cells differ from that. No label is involved.

A difference counts only if it is both significant and large, since among a million rows any is significant.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Categories, Cells, Table, blanks
from wocbots.data.columns.column import Column

SUDDEN = 1.0  # multiplies the limits below, for a change from one copy of a table to the next
DRIFT = 0.5  # multiplies them for a change since training, which is only reported

DISTANCE = 0.25  # Kolmogorov-Smirnov for numbers, total variation for categories and blanks
SHIFT = 0.75  # standard deviations; without it, the least rise in a few price tiers would pass DISTANCE
LOG_FACTOR = float(np.log10(1.8))  # low enough to catch pounds in place of kilograms
COLLAPSE = 0.2  # a sparse column's values count as gone below this part of their former share
STANDARD_ERRORS = 5  # chance passes this a few times in a million

FEWEST_ROWS = 30  # a smaller batch is not checked
BATCH_SAMPLE = 2000
TABLE_SAMPLE = 100_000
_LEVELS = (np.arange(100) + 0.5) / 100
_LARGEST = 1e150  # its square is still finite
_COMMON_SHARE, _COMMON_ROWS = 0.01, 5


@dataclass(frozen=True)
class Profile:
    """A column's distribution. Dates always move on and constants teach nothing, so only their blanks count."""

    rows: float  # with weights, the effective sample size
    filled: float  # the share of the rows
    nonzero: float = 0
    quantiles: tuple[float, ...] = ()
    magnitudes: tuple[float, ...] = ()  # quantiles of the log10 of the numbers other than zero
    shares: Mapping[str, float] = field(default_factory=dict)  # of the filled cells, for common categories


def sample_rows(count: int, most: int) -> Ints:
    """Pick at most `most` rows, the same each time. They are random, as every nth row may be of one month."""
    return np.arange(count) if count <= most else np.random.default_rng(0).choice(count, most, replace=False)


def profiles_of(table: Table, columns: Sequence[Column], weights: Floats | None = None) -> dict[str, Profile]:
    return {column.name: profile_of(table[column.name], column, weights) for column in columns}


def profile_of(cells: Cells, column: Column, weights: Floats | None = None) -> Profile:
    taken = sample_rows(len(cells), TABLE_SAMPLE)
    cells, weights = cells[taken], np.ones(len(taken)) if weights is None else weights[taken]
    if not weights.any():
        return Profile(0, 0)
    filled, weights = ~blanks(cells) & (weights > 0), weights / weights.sum()
    rows, share = float(1 / np.square(weights).sum()), float(weights[filled].sum())
    values, weights = (cells.codes if isinstance(cells, Categories) else cells)[filled], weights[filled]
    if column.kind == "date" or not len(values) or values.min() == values.max():
        return Profile(rows, share)
    if isinstance(cells, Categories):
        shares = np.bincount(values.astype(int), weights / share)
        common = np.flatnonzero(shares >= max(_COMMON_SHARE, _COMMON_ROWS / (rows * share)))
        return Profile(rows, share, shares={cells.names[code]: float(shares[code]) for code in common})
    numbers = cells[filled]
    nonzero = numbers != 0
    quantiles = tuple(_quantiles(numbers, weights).tolist())
    magnitudes = tuple(_magnitudes(numbers[nonzero], weights[nonzero]).tolist())
    return Profile(rows, share, float(weights[nonzero].sum()), quantiles, magnitudes)


def difference(before: Profile, cells: Cells, tolerance: float) -> str:
    """Describe how the cells differ from the profile, in words that follow a column's name, or return ""."""
    if not (before.rows and len(cells)):
        return ""
    filled = ~blanks(cells)
    if _share_differs(before.filled, before.rows, float(filled.mean()), len(cells), tolerance):
        return f"is {1 - filled.mean():.0%} blank, and was {1 - before.filled:.0%}"
    if not filled.any():
        return ""
    values = cells[filled]
    if isinstance(values, Categories):
        return _category_difference(before, values, tolerance) if before.shares else ""
    return _number_difference(before, values, len(cells), tolerance) if before.quantiles else ""


def drift_notes(profiles: Mapping[str, Profile], table: Table, rows: int) -> dict[str, str]:
    """Return a sentence for each column of a batch that is unlike the training rows."""
    if rows < FEWEST_ROWS:
        return {}
    taken = sample_rows(rows, BATCH_SAMPLE)
    found = {
        name: difference(profiles[name], table[name][taken], DRIFT) for name in table if name in profiles
    }
    return {
        name: f'Column "{name}" is unlike the training rows: it {how}. These verdicts may be wrong.'
        for name, how in found.items()
        if how
    }


def log_factor(before: Profile, numbers: Floats) -> float:
    """Return the log10 of how many times larger the nonzero numbers are, or 0 if chance could explain it."""
    nonzero = numbers[np.abs(numbers) > 0]
    if not (before.magnitudes and len(nonzero)):
        return 0
    was, now = np.array(before.magnitudes), _magnitudes(nonzero)
    if _distance(was, now) < _chance_distance(before.nonzero * before.rows, len(nonzero)):
        return 0
    return float(np.mean(now - was))


def rescaled(log10: float) -> str:
    times = float(f"{10 ** min(abs(log10), 30):.2g}")
    decimals = 1 if times < 10 else 0
    return f"is about {times:,.{decimals}f} times {'larger' if log10 > 0 else 'smaller'}"


def _number_difference(before: Profile, numbers: Floats, rows: int, tolerance: float) -> str:
    if abs(factor := log_factor(before, numbers)) >= LOG_FACTOR * tolerance:
        return rescaled(factor)
    nonzero = np.count_nonzero(numbers) / rows
    if nonzero < COLLAPSE * before.nonzero and _is_significant(before.nonzero, before.rows, nonzero, rows):
        return f"is zero in {np.mean(numbers == 0):.0%} of its cells"
    was, now = np.array(before.quantiles), _quantiles(numbers)
    least = max(DISTANCE * tolerance, _chance_distance(before.filled * before.rows, len(numbers)))
    if _distance(was, now) < least or np.abs(now - was).mean() < SHIFT * tolerance * was.std():
        return ""
    if abs(shift := np.mean(now - was)) < np.abs(now - was).mean() / 2:
        return "is spread " + ("more widely" if now.std() > was.std() else "more narrowly")
    return "is markedly " + ("higher" if shift > 0 else "lower")


def _category_difference(before: Profile, cells: Categories, tolerance: float) -> str:
    counts = np.bincount(cells.codes, minlength=len(cells.names))
    present = {cells.names[code]: counts[code] / len(cells) for code in np.flatnonzero(counts)}
    was, now = np.array([*before.shares.values()]), np.array([present.get(name, 0) for name in before.shares])
    distance = (np.abs(now - was).sum() + abs(now.sum() - was.sum())) / 2
    # Chance alone gives a distance that grows with the number of categories.
    chance = _chance_distance(before.filled * before.rows, len(cells))
    chance *= 1 + np.sqrt(was).sum() / STANDARD_ERRORS
    if distance < max(DISTANCE * tolerance, chance):
        return ""
    return f"has another mix of categories, as if {distance:.0%} of its cells had changed"


def _share_differs(was: float, rows_before: float, now: float, rows: int, tolerance: float) -> bool:
    large = abs(now - was) >= DISTANCE * tolerance or now < COLLAPSE * was
    return large and _is_significant(was, rows_before, now, rows)


def _is_significant(was: float, rows_before: float, now: float, rows: int) -> bool:
    pooled = (was * rows_before + now * rows) / (rows_before + rows)
    return (now - was) ** 2 > STANDARD_ERRORS**2 * pooled * (1 - pooled) * (1 / rows_before + 1 / rows)


def _chance_distance(rows_before: float, rows: float) -> float:
    """Return the distance that two samples of one distribution hardly ever reach."""
    return STANDARD_ERRORS / 2 * (1 / rows_before + 1 / rows) ** 0.5


def _distance(was: Floats, now: Floats) -> float:
    both = np.concatenate([was, now])
    return float(np.abs(was.searchsorted(both, "right") - now.searchsorted(both, "right")).max() / len(was))


def _magnitudes(nonzero: Floats, weights: Floats | None = None) -> Floats:
    return np.log10(_quantiles(np.abs(nonzero), weights))


def _quantiles(numbers: Floats, weights: Floats | None = None) -> Floats:
    if weights is None:
        found = np.sort(numbers)[(_LEVELS * len(numbers)).astype(int)]
    else:
        found = np.quantile(numbers, _LEVELS, method="inverted_cdf", weights=weights)
    return found.clip(-_LARGEST, _LARGEST)
