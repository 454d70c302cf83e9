"""Fitting an encoder to a column's training cells. Dates and times get the cycles that their labels follow."""

import sys
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Literal

import numpy as np

from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Categories, Cells
from wocbots.data.columns.column import Kind
from wocbots.data.columns.days import DAYS_OF, Cycle, phase
from wocbots.data.columns.encoding import (
    Z_LIMIT,
    CategoryEncoder,
    CycleEncoder,
    Encoder,
    NumberEncoder,
    RankEncoder,
    RisingEncoder,
    TimeEncoder,
)
from wocbots.learners.category_names import shared_names
from wocbots.learners.learner import HELD_BACK
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.target import Target

MOST_INPUTS = 100  # for the names of one category column; a target encoding tells more of them apart
TARGET_ENCODING_RIDGE = 2.0  # draws the target encoding of a name with few rows toward zero
KNOTS = 64
MOST_BINS = 16
WAVES = 3  # for a column that has earned a split
FEWEST_ROWS_FOR_WAVES = 1000  # with fewer, waves would follow noise
FEWEST_KNOTS_FOR_WAVES = 9  # with fewer distinct values, the bins can follow any effect
NATS_A_SPLIT = 8  # so much that noise rarely earns a split, since bins see every fold's labels
CANDIDATE_CUTS = 2048
WILD = 1000  # times the range of the middle 90%. Further out, a value stands for "unknown" or "infinite".
TINY = 1e-290  # between smaller knots, a slope overflows
RAREST = 1e-9  # stands in for a share or a weight of nothing
CYCLES: dict[Kind, tuple[Cycle, ...]] = {"date": ("day", "week", "month", "year"), "time": ("day", "week")}
FEWEST_TURNS = 1.5  # in a single one, a trend would pass for a cycle and be expected to start over.


@dataclass(frozen=True)
class _Ordered:
    """Values in order. `below` has the total weight before each place, and then that of all."""

    values: Floats
    below: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "_Ordered":
        if (weights == 1).all():  # sorting the values alone is several times faster
            return cls(np.sort(values), np.arange(len(values) + 1.0))
        order = np.argsort(values)
        return cls(values[order], np.r_[0, weights[order].cumsum()])

    def weight_below(self, values: Floats, side: Literal["left", "right"] = "left") -> Floats:
        return self.below[np.searchsorted(self.values, values, side)]


def fit_encoder(
    cells: Cells,
    labels: Floats,
    with_labels: bool,
    weights: Floats | None = None,
    target: Target = YES_OR_NO,
    ids: Ints | None = None,
) -> Encoder:
    """Fit an encoder to the cells and the encoded labels. A row of weight 2 counts as two rows.

    If rows have ids, `ids` numbers them, and the encoder keeps no name that only a few of them share.
    """
    weights = np.ones(len(cells)) if weights is None else weights
    if isinstance(cells, Categories):
        return _categories(cells, labels, with_labels, weights, target, ids)
    known = ~np.isnan(cells)
    values, labels, weights = cells[known], labels[..., known], weights[known]
    if not known.any():
        values, labels, weights = np.zeros(1), np.zeros((*target.shape, 1)), np.ones(1)
    ordered = _Ordered.of(values, weights)
    if not with_labels:
        return _ranks(ordered)
    by_output = [_Ordered.of(values[each != 0], each[each != 0]) for each in np.atleast_2d(weights * labels)]
    edges = _edges(ordered, by_output, target)
    mean, deviation = _mean_and_deviation(values, weights, ordered)
    rank = _ranks(ordered)
    is_dense = weights.sum() >= FEWEST_ROWS_FOR_WAVES and len(rank.knots) >= FEWEST_KNOTS_FOR_WAVES
    waves = WAVES if len(edges) and is_dense else 0
    return NumberEncoder(rank, mean, deviation, waves, edges, flags_blanks=not known.all())


def encode_for_training(
    encoder: Encoder,
    cells: Cells,
    labels: Floats,
    folds: Ints,
    weights: Floats | None = None,
    target: Target = YES_OR_NO,
) -> Floats:
    """Encode the cells. A row's target encoding comes from the other folds, or it would give away the row's label."""
    inputs, weights = encoder.encode(cells), np.ones(len(cells)) if weights is None else weights
    if isinstance(encoder, CategoryEncoder) and encoder.target_encoding is not None:
        assert isinstance(cells, Categories)
        in_training = folds != HELD_BACK
        for fold in np.unique(folds[in_training]):
            own, others = folds == fold, in_training & (folds != fold)
            encoding = _target_encoding(cells[others], labels[..., others], weights[others], target)
            inputs[-target.outputs :, own] = encoding[..., cells.codes[own] + 1]
        if (unseen := encoder.unseen(cells)) is not None:
            inputs[-target.outputs :, unseen] = 0
    return inputs


def _categories(
    cells: Categories, labels: Floats, with_labels: bool, weights: Floats, target: Target, ids: Ints | None
) -> CategoryEncoder:
    names = ("", *cells.names)
    counts, totals = (np.bincount(cells.codes + 1, each, len(names)) for each in (None, weights))
    order = sorted(np.flatnonzero(counts).tolist(), key=lambda code: (-totals[code], names[code]))
    if ids is not None:
        shared = {"", *shared_names(cells, ids)}
        order = [code for code in order if names[code] in shared]
    seen, repeated = tuple(names[code] for code in order), int((np.maximum(counts, totals)[order] >= 2).sum())
    common = min(MOST_INPUTS, repeated)
    is_encoded = repeated > common and with_labels
    encoded = _target_encoding(cells, labels, weights, target)[..., order] if is_encoded else None
    return CategoryEncoder(seen[:common], seen[common:], encoded)


def _target_encoding(cells: Categories, labels: Floats, weights: Floats, target: Target) -> Floats:
    """Return, for a blank and then each name, one Newton step from the mean label's score toward its own."""
    codes, size = cells.codes + 1, len(cells.names) + 1
    base = target.link((labels @ weights / (weights.sum() or 1))[..., None])
    pulls = np.atleast_2d(-weights * target.gradient(base, labels))
    pulled = np.array([np.bincount(codes, each, size) for each in pulls]).reshape(*target.shape, size)
    curvature = np.bincount(codes, weights, size) * target.curvature(base)
    return (pulled / (curvature + TARGET_ENCODING_RIDGE)).clip(-Z_LIMIT, Z_LIMIT)


def _mean_and_deviation(values: Floats, weights: Floats, ordered: _Ordered) -> tuple[float, float]:
    """Return the mean and deviation without wild values, which would give all the others one z-score.

    Squares are scaled, so that they don't overflow.
    """
    places = np.searchsorted(ordered.below, np.array([0.05, 0.95]) * ordered.below[-1], "right") - 1
    low, high = ordered.values[places].tolist()
    reach = WILD * (high - low) or np.inf
    if ordered.values[0] < low - reach or ordered.values[-1] > high + reach:
        usual = (values >= low - reach) & (values <= high + reach)
        values, weights = values[usual], weights[usual]
    unit = 2.0 ** (int(np.frexp(np.abs(values).max())[1]) - 1)
    mean = np.average(scaled := values / unit, weights=weights).clip(scaled.min(), scaled.max())
    deviation = np.sqrt(np.average(np.square(scaled - mean), weights=weights))
    return float(mean) * unit, min(float(deviation) * unit, sys.float_info.max) or 1.0


def _ranks(ordered: _Ordered) -> RankEncoder:
    """Return an encoder of normal scores. Even ranks flatten the tails, and bend a ratio of two columns too much."""
    total = ordered.below[-1]
    places = np.searchsorted(ordered.below, np.linspace(0, max(total - 1, 0), KNOTS), "right") - 1
    knots = ordered.values[np.r_[places.clip(max=len(ordered.values) - 1), 0, -1]]
    knots = np.unique(np.where(np.abs(knots) < TINY, 0, knots))
    middle = (ordered.weight_below(knots) + ordered.weight_below(knots, "right")) / 2
    ranks = (middle / total).clip(RAREST, 1 - RAREST)
    return RankEncoder(knots, np.array([NormalDist().inv_cdf(rank) for rank in ranks]))


def _edges(ordered: _Ordered, by_output: list[_Ordered], target: Target) -> Floats:
    """Return where a small tree splits the sorted values, always taking the split that tells most about the label.

    `by_output` has the values again for each of the target's outputs, weighted by their labels.
    """
    values = ordered.values
    places = np.r_[0, np.flatnonzero(values[1:] > values[:-1]) + 1, len(values)]  # that could be cut
    if len(places) > CANDIDATE_CUTS:
        evenly = np.linspace(0, ordered.below[-1], CANDIDATE_CUTS)
        places = np.unique(np.r_[places[np.searchsorted(ordered.below[places], evenly)], len(values)])
    below = [np.r_[each.weight_below(values[places[:-1]]), each.below[-1]] for each in by_output]
    best_cut = partial(_best_cut, target, ordered.below[places], np.reshape(below, (*target.shape, -1)))
    cuts: list[int] = []
    leaves = [best_cut(0, len(places) - 1)]
    while len(leaves) < MOST_BINS and (best := max(leaves))[0] >= NATS_A_SPLIT:
        _, low, cut, high = leaves.pop(leaves.index(best))
        leaves += [best_cut(low, cut), best_cut(cut, high)]
        cuts.append(cut)
    above = places[sorted(cuts)]
    return values[above - 1] / 2 + values[above] / 2


def _best_cut(target: Target, rows: Floats, sums: Floats, low: int, high: int) -> tuple[float, int, int, int]:
    """Return the gain in nats of the best cut between two places, then the three places in order."""
    rows, sums = rows[low : high + 1] - rows[low], sums[..., low : high + 1] - sums[..., low, None]
    left = _total_loss(target, rows, sums)
    gains = left[-1] - left - _total_loss(target, rows[-1] - rows, sums[..., -1:] - sums)
    return float(gains.max()), low, low + int(gains.argmax()), high


def _total_loss(target: Target, rows: Floats, sums: Floats) -> Floats:
    """Return the total loss of giving each group of rows its own mean label."""
    means = sums / np.maximum(rows, RAREST)
    return rows * target.loss(target.link(means, RAREST), means)


def fit_column_encoder(
    kind: Kind,
    cells: Cells,
    labels: Floats,
    with_labels: bool,
    weights: Floats,
    target: Target,
    ids: Ints | None,
) -> Encoder:
    encoder = fit_encoder(cells, labels, with_labels, weights, target, ids)
    if kind not in CYCLES or isinstance(cells, Categories) or not isinstance(encoder, NumberEncoder):
        return encoder
    knots = encoder.rank.knots
    span = np.ptp(knots[1:-1] if len(knots) > 3 else knots)  # the ends may be stand-ins, such as 9999-12-31
    covered = [cycle for cycle in CYCLES[kind] if span >= FEWEST_TURNS * DAYS_OF[cycle]]
    cycles = [
        CycleEncoder(cycle, _cycle_edges(phase(cells, cycle), labels, weights, target)) for cycle in covered
    ]
    followed = tuple(each for each in cycles if len(each.edges))
    return TimeEncoder(encoder, followed) if followed else encoder


def rising(encoder: Encoder) -> RisingEncoder:
    """Return the encoder of a number, a date or a time, less all that could fall as the cell grows."""
    number = encoder.number if isinstance(encoder, TimeEncoder) else encoder
    assert isinstance(number, NumberEncoder)
    return RisingEncoder(number.rank, number.mean, number.deviation, 0, number.edges, number.flags_blanks)


def _cycle_edges(phases: Floats, labels: Floats, weights: Floats, target: Target) -> Floats:
    """Return where the labels' mean changes within the cycle. Noise rarely earns an edge."""
    encoder = fit_encoder(phases, labels, True, weights, target)
    assert isinstance(encoder, NumberEncoder)
    return encoder.edges
