"""A question about labels, in a form that a later training can apply to its own copy of the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Categories, Cells, take
from wocbots.errors import InputError
from wocbots.learners.additive.messages import Answer
from wocbots.privacy.encrypted_sums import Weighting, without_long_rows
from wocbots.targets.target import PerOutput

UNANSWERED = 1e18  # the variance of a sum that the party's bits did not reach


@dataclass(frozen=True)
class NoisySums:
    """Sums over some rows of each label's fraction less the base rate, times the row's weight and its coefficient."""

    rows: Ints
    weights: Ints
    weightings: Sequence[Weighting]
    values: Floats  # (..., sums) for each output
    variances: Floats  # of the noise on each
    base_rate: PerOutput
    kept: float  # the share of the summed rows that are still there. The values were scaled down by it.


@dataclass(frozen=True)
class Cut:
    """How one input was cut into bins. An input with no name has a single bin.

    Numbers are cut by rank, since opinions change from one training to the next, and so do ages and balances.
    """

    input: str
    names: tuple[str, ...]  # of a category: the name in each bin. All others share one more bin.
    shares: Floats  # of a number: the share of the filled rows up to each edge. Blanks come first, in their own bin.

    def bins_of(self, cells: Cells) -> Ints:
        if isinstance(cells, Categories):
            places = {name: place for place, name in enumerate(self.names)}
            return np.array([places.get(name, len(places)) for name in (*cells.names, "")])[cells.codes]
        bins, filled = np.zeros(len(cells), np.int64), ~np.isnan(cells)
        values, counts = np.unique(cells[filled], return_counts=True)
        firsts = np.searchsorted((counts.cumsum() - counts / 2) / max(filled.sum(), 1), self.shares)
        bins[filled] = 1 + np.searchsorted(np.append(values, np.inf)[firsts], cells[filled], "right")
        return bins


@dataclass(frozen=True)
class Coefficients:
    """Some of a question's sums, in which a row's coefficients depend on its bins of two inputs."""

    cuts: tuple[int, int]  # places among the question's
    values: Ints  # (bins of one, bins of the other, sums)


@dataclass(frozen=True)
class Pooling:
    """The tables' sums are dealt out to the pools in turn. Only a survey has fewer pools than sums."""

    pools: int
    longest: float  # to which each row's coefficients are then scaled
    # If a table's column is dropped later, its part of each row's squared length is unknown. This is used instead.
    stand_ins: Floats

    @classmethod
    def of(cls, tables: Sequence[Weighting], pools: int, longest: float) -> "Pooling":
        """Return the pooling of these tables. Each stand-in gives the rows the same mean scale as its table does."""
        squares = [np.square(each.coefficients, dtype=float).sum(axis=1) for each in tables]
        counts = [np.bincount(each.cells, minlength=len(each.coefficients)) for each in tables]
        means = np.array([np.average(own, weights=rows) for own, rows in zip(squares, counts, strict=True)])
        stand_ins = [
            np.average((own + rest) ** -0.5, weights=rows) ** -2 - rest
            for own, rows, rest in zip(squares, counts, means.sum() - means + 1, strict=True)
        ]
        return cls(pools, longest, np.clip(stand_ins, 0, None))

    def pooled(self, weightings: Sequence[Weighting], lost: float = 0) -> list[Weighting]:
        """Return one weighting with a sum for each pool, in which the rows with the same coefficients are a cell.

        `lost` is the sum of the stand-ins of the tables whose inputs are gone.
        """
        exact = np.zeros((self.pools, len(weightings[0].cells)))
        sums = (by_cell[each.cells] for each in weightings for by_cell in each.coefficients.T)
        for place, by_row in enumerate(sums):
            exact[place % self.pools] += by_row
        lengths = np.sqrt(np.square(exact).sum(axis=0) + lost).clip(1)
        # Rounding toward zero keeps every row within the length.
        whole = (exact * self.longest / lengths).astype(np.int16)
        # Should two different rows have one digest, both get the first one's coefficients, which does no harm.
        digests = np.einsum("p,pr->r", np.random.default_rng(0).integers(2**63, size=self.pools), whole)
        _, firsts, cells = np.unique(digests, return_index=True, return_inverse=True)
        return [Weighting(cells, whole.T[firsts])]


def for_every_output(order: Ints, outputs: int) -> Ints:
    """Return the order of all outputs' sums, in which each sum is sent for every output before the next."""
    return (order[:, None] + len(order) * np.arange(outputs)).ravel()


@dataclass(frozen=True)
class Question:
    """The same sums are taken for each output."""

    cuts: tuple[Cut, ...]
    tables: tuple[Coefficients, ...]
    order: Ints  # in which the sums were sent: the most useful first. They are numbered output by output.
    step: int  # in levels
    base_rate: PerOutput
    surplus: Floats  # (..., sums) by how much each was expected to exceed that of labels at the base rate
    weight: int  # of all the rows
    pooling: Pooling | None = None  # set if each row is scaled on its own
    levels: int = 1  # in a fraction of 1

    def weightings(self, inputs: Mapping[str, Cells], rows: Ints) -> list[Weighting]:
        """Return the coefficients on these rows. Those that read an input which is gone are zero."""
        cells = take({each.input: inputs[each.input] for each in self.cuts if each.input in inputs}, rows)
        nowhere = np.zeros(len(rows), np.int64)
        bins = [each.bins_of(cells[each.input]) if each.input in cells else nowhere for each in self.cuts]
        is_known = [each.input in cells or not each.input for each in self.cuts]
        found, gone = [], []
        for number, table in enumerate(self.tables):
            (one, other), (height, width, sums) = table.cuts, table.values.shape
            places = bins[one].clip(max=height - 1) * width + bins[other].clip(max=width - 1)
            values = table.values.reshape(-1, sums).astype(np.int64)
            if not (is_known[one] and is_known[other]):
                values = 0 * values
                gone.append(number)
            found.append(Weighting(places.astype(np.uint16), values))
        if self.pooling:
            return self.pooling.pooled(found, float(self.pooling.stand_ins[gone].sum()))
        return without_long_rows(found)  # which only cells that have changed since can make

    def evidence(self, weightings: Sequence[Weighting], answer: Answer) -> NoisySums:
        """Return what the answer says of the rows that are still there, which stand for all that were summed."""
        if len(answer.values) > len(self.order) or not 0 < answer.weights.sum() <= self.weight:
            raise InputError("An answer does not fit the question that it came with.")
        answered, kept = self.order[: len(answer.values)], answer.weights.sum() / self.weight
        surplus, variances = self.surplus.copy(), np.full(self.surplus.shape, UNANSWERED)
        step = self.step / self.levels
        surplus.flat[answered] += answer.values * step
        variances.flat[answered] = answer.draws * (answer.deviation**2 + step**2 / 12)
        return NoisySums(
            answer.rows, answer.weights, weightings, kept * surplus, kept**2 * variances, self.base_rate, kept
        )
