"""Fitting an encoder to a column's training cells."""

import numpy as np
from scipy.special import ndtri
from sklearn.tree import DecisionTreeClassifier

from wocbots.arrays import Bools, Floats
from wocbots.crowd.crowd import Rules
from wocbots.tables.cells import Categories, Cells
from wocbots.tables.encoding import CategoryEncoder, Encoder, NumberEncoder, RankEncoder

MOST_INPUTS = 100  # for one category column; rarer names share the encoding of an unseen one
KNOTS = 64
MOST_BINS = 16
NATS_A_SPLIT = 8  # so much that noise rarely earns a split, since bins see every fold's labels
CANDIDATE_SPLITS = 1024


def fit_encoder(cells: Cells, labels: Bools, rules: Rules) -> Encoder:
    if isinstance(cells, Categories):
        return _categories(cells)
    known = ~np.isnan(cells)
    values, labels = (cells[known], labels[known]) if known.any() else (np.zeros(1), np.zeros(1, bool))
    if rules == "paper":
        return _normal_scores(values)
    return NumberEncoder(
        _ranks(values), float(values.mean()), float(values.std()) or 1.0, _edges(values, labels)
    )


def _categories(cells: Categories) -> CategoryEncoder:
    counts = np.bincount(cells.codes[cells.codes >= 0], minlength=len(cells.names))
    seen = [name for count, name in sorted(zip(-counts, cells.names, strict=True)) if count]
    common = min(MOST_INPUTS, int((counts > 1).sum()))
    return CategoryEncoder(tuple(seen[:common]), tuple(seen[common:]))


def _ranks(values: Floats) -> RankEncoder:
    ordered = np.sort(values)
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, KNOTS).astype(int)])
    middle = (np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")) / 2
    return RankEncoder(knots, 4 * middle / len(ordered) - 2)


def _normal_scores(values: Floats) -> RankEncoder:
    """Even ranks flatten the tails, which bends a ratio of two columns more than the paper's few units can follow."""
    even = _ranks(values)
    return RankEncoder(even.knots, ndtri(even.ranks / 4 + 0.5))


def _edges(values: Floats, labels: Bools) -> Floats:
    """Where a small tree splits the values. It is grown on counts, so its cost doesn't grow with the rows."""
    candidates = np.unique(values)
    if len(candidates) > CANDIDATE_SPLITS:
        candidates = np.unique(np.quantile(values, np.linspace(0, 1, CANDIDATE_SPLITS), method="lower"))
    counts = np.bincount(2 * np.searchsorted(candidates, values) + labels, minlength=2 * len(candidates))
    tree = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=MOST_BINS,
        min_impurity_decrease=NATS_A_SPLIT / np.log(2) / len(values),
        random_state=0,
    )
    places = np.arange(len(counts))
    grown = tree.fit(places[:, None] // 2, places % 2, sample_weight=counts).tree_
    below = np.sort(grown.threshold[grown.feature >= 0]).astype(int)
    edges: Floats = candidates[below] / 2 + candidates[below + 1] / 2
    return edges
