"""Fitting an encoder to a column's training cells."""

from statistics import NormalDist

import numpy as np

from wocbots.tables.arrays import Bools, Floats, Ints
from wocbots.tables.cells import Categories, Cells
from wocbots.tables.encoding import Z_LIMIT, CategoryEncoder, Encoder, NumberEncoder, RankEncoder
from wocbots.training.stage_request import HELD_BACK

MOST_INPUTS = 100  # for the names of one category column; a target encoding tells more of them apart
TARGET_ENCODING_RIDGE = 2.0  # draws the target encoding of a name with few rows toward zero
KNOTS = 64
MOST_BINS = 16
NATS_A_SPLIT = 8  # so much that noise rarely earns a split, since bins see every fold's labels
CANDIDATE_CUTS = 2048


def fit_encoder(cells: Cells, labels: Bools, with_labels: bool) -> Encoder:
    if isinstance(cells, Categories):
        return _categories(cells, labels, with_labels)
    known = ~np.isnan(cells)
    values, labels = (cells[known], labels[known]) if known.any() else (np.zeros(1), np.zeros(1, bool))
    ordered = np.sort(values)
    if not with_labels:
        return _ranks(ordered)
    edges = _edges(ordered, np.sort(values[labels]))
    mean, deviation = float(values.mean()), float(values.std()) or 1.0
    return NumberEncoder(_ranks(ordered), mean, deviation, edges, flags_blanks=not known.all())


def encode_for_training(encoder: Encoder, cells: Cells, labels: Bools, folds: Ints) -> Floats:
    """A row's target encoding is taken from the other folds, or it would give away the row's own label."""
    inputs = encoder.encode(cells)
    if isinstance(encoder, CategoryEncoder) and encoder.target_encoding is not None:
        assert isinstance(cells, Categories)
        in_training = folds != HELD_BACK
        for fold in np.unique(folds[in_training]):
            own, others = folds == fold, in_training & (folds != fold)
            inputs[-1, own] = _target_encoding(cells[others], labels[others])[cells.codes[own] + 1]
    return inputs


def _categories(cells: Categories, labels: Bools, with_labels: bool) -> CategoryEncoder:
    names = ("", *cells.names)
    counts = np.bincount(cells.codes + 1, minlength=len(names))
    order = sorted(np.flatnonzero(counts).tolist(), key=lambda code: (-counts[code], names[code]))
    seen, repeated = tuple(names[code] for code in order), int((counts > 1).sum())
    common = min(MOST_INPUTS, repeated)
    encoded = _target_encoding(cells, labels)[order] if repeated > common and with_labels else None
    return CategoryEncoder(seen[:common], seen[common:], encoded)


def _target_encoding(cells: Categories, labels: Bools) -> Floats:
    """For a blank and then each name, one Newton step from the base rate's log-odds toward its own."""
    codes, size, rate = cells.codes + 1, len(cells.names) + 1, labels.mean()
    curvature = np.bincount(codes, minlength=size) * rate * (1 - rate)
    steps: Floats = np.bincount(codes, labels - rate, size) / (curvature + TARGET_ENCODING_RIDGE)
    return steps.clip(-Z_LIMIT, Z_LIMIT)


def _ranks(ordered: Floats) -> RankEncoder:
    """Normal scores, since even ranks flatten the tails and bend a ratio of two columns too much to follow."""
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, KNOTS).astype(int)])
    middle = (np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")) / 2
    return RankEncoder(knots, np.array([NormalDist().inv_cdf(rank) for rank in middle / len(ordered)]))


def _edges(ordered: Floats, positives: Floats) -> Floats:
    """Where a small tree splits the sorted values, always taking the split that tells most about the label."""
    rows = np.r_[0, np.flatnonzero(np.diff(ordered)) + 1, len(ordered)]  # below each place that could be cut
    if len(rows) > CANDIDATE_CUTS:
        rows = np.unique(rows[np.searchsorted(rows, np.linspace(0, len(ordered), CANDIDATE_CUTS))])
    yes = np.r_[np.searchsorted(positives, ordered[rows[:-1]]), len(positives)]
    cuts: list[int] = []
    leaves = [_best_cut(rows, yes, 0, len(rows) - 1)]
    while len(leaves) < MOST_BINS and (best := max(leaves))[0] >= NATS_A_SPLIT:
        _, low, cut, high = leaves.pop(leaves.index(best))
        leaves += [_best_cut(rows, yes, low, cut), _best_cut(rows, yes, cut, high)]
        cuts.append(cut)
    above = rows[sorted(cuts)]
    return ordered[above - 1] / 2 + ordered[above] / 2


def _best_cut(rows: Ints, yes: Ints, low: int, high: int) -> tuple[float, int, int, int]:
    """The gain in nats of the best cut between two places, then the three places in order."""
    rows, yes = rows[low : high + 1] - rows[low], yes[low : high + 1] - yes[low]
    left = _total_log_loss(rows, yes)
    gains = left[-1] - left - _total_log_loss(rows[-1] - rows, yes[-1] - yes)
    return float(gains.max()), low, low + int(gains.argmax()), high


def _total_log_loss(rows: Ints, yes: Ints) -> Floats:
    """The total log loss of giving each group its own rate."""
    whole, one, other = (count * np.log(np.maximum(count, 1)) for count in (rows, yes, rows - yes))
    return whole - one - other
