"""Noticing rows that are nearly the same case again, such as one customer's in several months.

Such rows lie in tight clumps, at least in the columns that change little. So columns are weighed by how much
better a row's closest match fits it than other neighbours do. If many rows then have a neighbour far nearer than
chance would put one, rows are linked up to the distance at which the number of clumps changes least.

Columns that follow from others make clumps too, as a date and its tenure do. With one row taken from each clump,
such a column can still be told from the others, so it is set aside and the search starts again.

Points are laid out (columns, rows).

This is only a safety net. It misses small tables, tables in which too few rows repeat, and cases that only one column
tells apart.
"""

from dataclasses import dataclass
from itertools import islice
from math import ceil

import numpy as np
from pandas.util import hash_array

from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Categories, Cells, Table, take

FEWEST_ROWS = 100
MOST_COLUMNS = 256  # of a wider table, that are looked at, since the search is quadratic in them
THINNINGS = (1, 10)  # every nth row is tried, since one case with very many rows fills a neighbourhood
PROBES = 128  # rows whose neighbours are looked at, before any work is done on all rows
FAR = 64  # the rank of a neighbour that is taken to be another case
REWEIGHINGS = 3
FINEST_GAP = 0.002  # in ranks from 0 to 1
LEAST_STEADINESS = 1.5  # of the steadiest column
CLEAR_DROP = 1.15  # from the weight of one column to that of the next
CHANCE_NEIGHBOURS = 0.1  # a repeat lies within the distance at which chance puts this many neighbours
LEAST_CLUMPED = 0.6  # of the rows
MOST_BY_CHANCE = 0.15  # the share of rows that may still have so near a neighbour once columns are shuffled
LINKS_A_ROW = 8
REACHES_TRIED = 20
FEWEST_CASES = 20
LARGEST_CASE = 0.1  # of the rows
MOST_UNSTEADY = 0.25  # of a steady column's variance, that may lie within cases
MOST_UNEXPLAINED = 0.25  # of the variance of a column that follows from others
FACTS_OF_A_PLACE = 2  # a latitude and a longitude


@dataclass(frozen=True)
class _Clumping:
    weights: Floats  # (columns, 1)
    near: float  # the distance of a usual repeat
    far: float  # the distance of a neighbour that is another case


def near_repeats(table: Table) -> Ints | None:
    """Return a case number for each row, from 0, or None if the rows don't seem to repeat."""
    table = dict(islice(table.items(), 0, None, max(ceil(len(table) / MOST_COLUMNS), 1)))
    while (cases := _clumps(table)) is not None:
        steady = {name: cells for name, cells in table.items() if _is_steady(cells, cases)}
        _, firsts, sizes = np.unique(cases, return_index=True, return_counts=True)
        shared = take(steady, firsts[sizes > 1])
        if len(shared) < 2:
            return None
        # A place keeps one column, which may still help to tell its customers apart.
        aside = _finest_first(shared)[1:] if _is_place(shared) else _derived(shared)
        if not aside:
            return cases
        table = {name: cells for name, cells in table.items() if name not in aside}
    return None


def count_near_repeats(table: Table) -> int:
    """Count the rows that share their case with another."""
    cases = near_repeats(table)
    return 0 if cases is None else int((np.bincount(cases)[cases] > 1).sum())


def _is_steady(cells: Cells, cases: Ints) -> bool:
    """Return whether the column varies between cases far more than within them."""
    ranks, sizes = _ranks_and_ties(cells)[0], np.bincount(cases)
    within = ranks - (np.bincount(cases, ranks) / sizes)[cases]
    return bool(np.square(within).sum() / (sizes - 1).sum() < MOST_UNSTEADY * ranks.var())


def _derived(shared: Table) -> list[str]:
    """Return the columns that follow from the rest, in a table with one row for each case."""
    ranks = {name: _ranks_and_ties(cells)[0] for name, cells in shared.items()}
    for name in _finest_first(shared):
        others = [values for each, values in ranks.items() if each != name]
        if others and _is_predictable(ranks[name], np.array(others)):
            del ranks[name]
    return [name for name in shared if name not in ranks]


def _finest_first(table: Table) -> list[str]:
    return sorted(table, key=lambda name: -len(np.unique(_ranks_and_ties(table[name])[0])))


def _is_predictable(column: Floats, others: Floats) -> bool:
    """Return whether a case's value can be predicted from the case that is nearest in the other columns."""
    nearest = _neighbours(others, 1)[:, 0]
    unexplained = np.square(column[nearest] - column[: len(nearest)]).mean() / 2
    return bool(unexplained <= MOST_UNEXPLAINED * column.var())


def _is_place(shared: Table) -> bool:
    """Return whether the cases are just a code and what it stands for, like a postcode, its town and latitude."""
    unnamed = {name: cells for name, cells in shared.items() if not _are_names(cells)}
    code = next((name for name, cells in unnamed.items() if _is_code(cells)), None)
    facts = {name: cells for name, cells in unnamed.items() if name != code}
    return any(map(_is_code, shared.values())) and len(facts) - len(_derived(facts)) <= FACTS_OF_A_PLACE


def _is_code(cells: Cells) -> bool:
    """Return whether the cells are texts or whole numbers, and all different."""
    values = cells.codes if isinstance(cells, Categories) else cells
    return len(np.unique(values)) == len(values) and bool((values.round() == values).all())


def _are_names(cells: Cells) -> bool:
    return isinstance(cells, Categories) and len(np.unique(cells.codes)) >= FEWEST_CASES


def _clumps(table: Table) -> Ints | None:
    """Return a clump for each row, numbered from 0, or None if few rows lie in tight ones."""
    if len(table) < 2 or len(next(iter(table.values()))) < FEWEST_ROWS:
        return None
    points, ties = np.array([_ranks_and_ties(cells) for cells in table.values()], np.float32).swapaxes(0, 1)
    random = np.random.default_rng(0)
    order = random.permutation(points.shape[1])
    for step in (each for each in THINNINGS if len(order) >= each * FEWEST_ROWS):
        clumping = _clumping(points[:, order[::step]], ties[:, order[::step][:PROBES]], random)
        cases = _cases(points * clumping.weights, clumping) if clumping else None
        if cases is not None and len(cases) > step * (cases.max() + 1):  # smaller cases need no thinning
            return cases
    return None


def _ranks_and_ties(cells: Cells) -> tuple[Floats, Floats]:
    """Return each cell's rank, from -0.5 to 0.5, and the share of equal cells. Categories rank in any order."""
    if isinstance(cells, Categories):
        cells = hash_array(np.array([*cells.names, ""], object)).astype(np.float64)[cells.codes]
    _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
    shares = counts / len(cells)
    return (shares.cumsum() - shares / 2 - 0.5)[places], shares[places]


def _clumping(points: Floats, ties: Floats, random: np.random.Generator) -> _Clumping | None:
    """Find the column weights under which rows clump, if any. The first rows are the probes that `ties` is for."""
    far = min(FAR, points.shape[1] // 8)
    gaps = unweighed = _log_gaps(points, ties, _neighbours(points, 2 * far))
    for _ in range(REWEIGHINGS):
        weights = _steadiness(gaps, gaps.sum(axis=0, keepdims=True), usual=gaps)
        gaps = _log_gaps(points, ties, _neighbours(points * weights, 2 * far))
    # A match that was chosen for a column flatters it, so each is now judged by the matches of the others.
    weights = _steadiness(gaps, gaps.sum(axis=0) - gaps, usual=unweighed)
    if weights.max() < LEAST_STEADINESS:
        return None
    found = filter(None, (_clumping_under(each, points, far, random) for each in _steadiest_columns(weights)))
    return min(found, key=lambda each: each.near / each.far, default=None)


def _steadiest_columns(weights: Floats) -> list[Floats]:
    """Return the weightings to try: the steadiest columns above each clear drop in weight, and then all columns."""
    ranked = np.sort(weights.ravel())[::-1]
    cuts = ranked[1:-1][ranked[1:-1] >= CLEAR_DROP * ranked[2:]]
    return [*(weights * (weights >= cut) for cut in cuts), weights]


def _clumping_under(
    weights: Floats, points: Floats, far: int, random: np.random.Generator
) -> _Clumping | None:
    points = points * weights
    nearest, inner, outer = _distances(points, 2 * far)[:, [0, far - 1, -1]].T
    # Going by the density of farther neighbours, chance would put few rows within this reach.
    reach = inner * (inner / np.maximum(outer, 1e-9)) ** np.log2(far / CHANCE_NEIGHBOURS)
    unusual = inner >= np.median(inner)  # a common sort of row has twins in any table
    clumped = (nearest < reach)[unusual].mean()
    if clumped < LEAST_CLUMPED:
        return None
    near = float(np.quantile(nearest[nearest < reach], 0.75))
    # Where columns have few values, rows are as near even when the columns have nothing to do with each other.
    by_chance = (_distances(random.permuted(points, axis=1), 1) <= near).mean()
    return _Clumping(weights, near, float(np.median(inner))) if by_chance <= MOST_BY_CHANCE else None


def _log_gaps(points: Floats, ties: Floats, neighbours: Ints) -> Floats:
    """Return the log of each gap, laid out (columns, probes, neighbours)."""
    # A sum of logs favours a match in a few columns over nearness in all.
    gaps = np.abs(points[:, neighbours] - points[:, : len(neighbours), None])
    return np.log(gaps + ties[..., None] / 2 + FINEST_GAP)


def _steadiness(gaps: Floats, mismatch: Floats, usual: Floats) -> Floats:
    """Return, for each column, how many times nearer the probes' best matches are than their usual neighbours."""
    closest = np.take_along_axis(gaps, mismatch.argmin(axis=2, keepdims=True), 2)
    return np.exp(usual.mean(axis=(1, 2)) - closest.mean(axis=(1, 2)))[:, None]


def _neighbours(points: Floats, count: int) -> Ints:
    """Return the rows nearest to each probe, in no order, laid out (probes, count)."""
    probes, lengths, found = np.arange(min(PROBES, points.shape[1])), np.square(points).sum(axis=0), []
    batches = min(len(probes), 1 + points.shape[1] // 20_000)  # to bound the memory
    for some in np.array_split(probes, batches):
        apart = -2 * points[:, some].T @ points + lengths
        apart[np.arange(len(some)), some] = np.inf
        found.append(np.argpartition(apart, count - 1)[:, :count])
    return np.concatenate(found)


def _distances(points: Floats, count: int) -> Floats:
    """Return the distances from each probe to its nearest rows, in order."""
    found = _neighbours(points, count)
    return np.sort(np.linalg.norm(points[:, found] - points[:, : len(found), None], axis=0))


def _cases(points: Floats, clumping: _Clumping) -> Ints | None:
    from scipy.sparse import coo_array  # slow to load, and most tables never get this far
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    rows = points.shape[1]
    apart, found = KDTree(points.T).query(points.T, LINKS_A_ROW + 1, distance_upper_bound=clumping.far)

    def linked_within(reach: float) -> Ints:
        own, rank = np.nonzero(apart <= reach)
        links = coo_array((np.ones(len(own)), (own, found[own, rank])), (rows, rows))
        return connected_components(links, directed=False)[1]

    reaches = np.geomspace(max(clumping.near, clumping.far / 100), clumping.far, REACHES_TRIED)
    return _most_stable([linked_within(each) for each in reaches])


def _most_stable(tried: list[Ints]) -> Ints | None:
    """Return the clustering that changes least at the next, coarser step, of those that link nearly the most rows."""
    sizes = [np.bincount(cases) for cases in tried]
    linked = {step: each[each > 1].sum() for step, each in enumerate(sizes[:-1]) if _are_cases(each)}
    late = [step for step in reversed(linked) if linked[step] >= 0.95 * max(linked.values())]
    return tried[min(late, key=lambda step: len(sizes[step]) / len(sizes[step + 1]))] if late else None


def _are_cases(sizes: Ints) -> bool:
    return bool((sizes > 1).sum() >= FEWEST_CASES and sizes.max() <= LARGEST_CASE * sizes.sum())
