"""One agent's side of a training with hidden labels. At each stage it asks for sums, and fits its tables to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from wocbots.crowd.agent import Model, abstains
from wocbots.crowd.models.additive import Axis, Effects
from wocbots.data.arrays import Bools, Floats, Ints, sigmoid
from wocbots.data.cells import Table
from wocbots.data.columns.column import Column
from wocbots.data.columns.encoding import PlaceEncoder
from wocbots.learners.additive.bins import COARSE, FINE, Basis, fit_bins, named_axis, ordered_axis
from wocbots.learners.additive.questions import choose_sums
from wocbots.learners.additive.regression import NO_SUMS, NoisySums, fit_effects
from wocbots.learners.additive.small_tables import FEW_COLUMNS, budget_used, effect_size
from wocbots.privacy.encrypted_sums import LONGEST, Weighting

# How big each kind of effect is expected to be, as a multiple of its basis's variances. Columns share theirs.
BASE_RATE, COLUMNS = 4.0, 2.0
BASE_RATE_AGAIN, COLUMNS_AGAIN, PAIR, PAIR_WITH_OPINION = 0.01, 2.0, 0.08, 0.08
CYCLE = 0.3  # of a date or a time, beside the column itself
RECALL = 1.0  # how much of an effect that one second thought found is expected again in the next
USUAL_EFFECT = 0.4  # in log-odds; a column with a greater one is expected to matter more in pairs too
CONVICTION = (
    3.0  # in those sizes. It is less among many columns, of which a few often hold most of the effect.
)
MOST_PAIRS = 60
MOST_SHAPES = 300
FAINTEST = 0.01  # in log-odds over the rows; a table with less effect is not worth looking up

Side = tuple[int, int]  # an input's place, and the most bins to cut it into
Term = tuple[Side, Side]  # what one table is over
NOTHING: Side = 0, 1
CONSTANT: Term = NOTHING, NOTHING


@dataclass(frozen=True)
class Question:
    """The sums that an agent wants at one stage, and what it needs to make sense of the answers."""

    stage: int
    weightings: list[Weighting]  # over the rows learned
    deviation: float
    inputs: Floats  # (inputs, rows)
    offsets: Floats  # (rows learned,)
    axes: Mapping[Side, Axis]
    bases: Mapping[Term, Basis]


class SumsLearner:
    """`learned` marks the rows of the table whose labels are summed. It gives opinions on the others too."""

    def __init__(self, columns: Sequence[Column], table: Table, learned: Bools) -> None:
        table = {column.name: table[column.name] for column in columns}
        encoders = {each.name: fit_bins(table[each.name][learned], each.kind) for each in columns}
        self._own = np.vstack([encoder.encode(table[name]) for name, encoder in encoders.items()])
        self._are_names = [
            isinstance(each, PlaceEncoder) for each in encoders.values() for _ in range(each.width)
        ]
        self._stakes = np.array(
            [CYCLE if place else 1 for each in encoders.values() for place in range(each.width)]
        )
        typical = np.where(self._are_names, 0, np.median(self._own[:, learned], axis=1).round())
        self.model = Model(tuple(columns), encoders, needs_every_cell=False, first=None, typical=typical)
        self._abstains, self._learned = abstains(table, needs_every_cell=False), learned
        self._scale, self._longest = 1.0, float(LONGEST)
        # Of every stage so far: they say as much about a later offset as about an earlier.
        self._sums = NO_SUMS
        self._found: list[dict[Term, float]] = []  # each stage's tables, by their mean square over the rows

    @property
    def stages_learned(self) -> int:
        return len(self._found)

    def ask(self, deviation: float, pooled: Floats | None = None, heard: Floats | None = None) -> Question:
        """Choose the next stage's sums, given the `deviation` of the noise to come.

        A second thought corrects `pooled` from what it `heard`.
        """
        if heard is None:
            rows, rho = int(self._learned.sum()), (LONGEST / deviation) ** 2 / 2
            self._scale = effect_size(rows, rho)
            self._longest = LONGEST * budget_used(rows, len(self.model.columns), rho) ** 0.5
        inputs = self._own if heard is None else np.vstack([self._own, heard], dtype=np.float32)
        offsets = (np.zeros(len(self._learned)) if pooled is None else pooled)[self._learned]
        sizes = self._first_sizes() if heard is None else self._later_sizes(heard[:, self._learned])
        sizes = {term: size if term == CONSTANT else self._scale * size for term, size in sizes.items()}
        cut = {side: self._cut(side, inputs) for side in {side for term in sizes for side in term}}
        bases = _likeliest({term: cut[term[0]][1].crossed(cut[term[1]][1]) for term in sizes}, sizes)
        chances = sigmoid(offsets)
        weightings = choose_sums(
            list(bases.values()), float(chances @ (1 - chances)), deviation, self._longest
        )
        axes = {side: axis for side, (axis, _) in cut.items()}
        return Question(self.stages_learned, weightings, deviation, inputs, offsets, axes, bases)

    def learn(self, question: Question, answers: Ints) -> Floats:
        """Add the stage's tables to the model, and give their opinion on every row."""
        self._sums += NoisySums(question.weightings, answers, np.full(len(answers), question.deviation**2))
        bases = question.bases
        conviction = CONVICTION * (1 if question.stage else min(FEW_COLUMNS / len(self._own), 1))
        fitted = fit_effects(list(bases.values()), self._sums, question.offsets, conviction)
        tables = dict(zip(bases, fitted, strict=True))
        found = {term: float(np.square(table)[bases[term].cells].mean()) for term, table in tables.items()}
        kept = {
            term: table for term, table in tables.items() if term == CONSTANT or found[term] > FAINTEST**2
        }
        effects = _effects(kept, question.axes, len(question.inputs))
        model = self.model
        self.model = (
            replace(model, thoughts=(*model.thoughts, effects))
            if question.stage
            else replace(model, first=effects)
        )
        self._found.append(found)
        return np.where(self._abstains, np.nan, effects.log_odds(question.inputs.T)).astype(np.float32)

    def _first_sizes(self) -> dict[Term, float]:
        sizes = COLUMNS * self._stakes / self._stakes.sum()
        return {CONSTANT: BASE_RATE} | {_alone(place): size for place, size in enumerate(sizes.tolist())}

    def _later_sizes(self, heard: Floats) -> dict[Term, float]:
        """Return the sizes of each column again, and of the likeliest pairs of a column with another or an opinion."""
        own, first = range(len(self._own)), self._found[0]
        sway = [np.sqrt(first.get(_alone(place), 0) + 0.005) / USUAL_EFFECT for place in own]
        spreads = heard[1 : 1 + (len(heard) - 1) // self.stages_learned].std(axis=1, dtype=np.float64) + 1e-9
        voices = dict(enumerate(spreads / np.sqrt(np.square(spreads).mean()), len(own) + 1))
        pairs = {_pair(one, other): PAIR * sway[one] * sway[other] for one, other in combinations(own, 2)}
        pairs |= {
            _pair(one, other): PAIR_WITH_OPINION * sway[one] * voices[other]
            for one, other in product(own, voices)
        }
        pairs = {term: size + RECALL * self._found[-1].get(term, 0) for term, size in pairs.items()}
        likeliest = sorted(pairs, key=lambda term: -pairs[term])[:MOST_PAIRS]
        again = {_alone(place): self._scale * COLUMNS_AGAIN / len(own) * sway[place] for place in own}
        return {CONSTANT: BASE_RATE_AGAIN} | again | {term: pairs[term] for term in likeliest}

    def _cut(self, side: Side, inputs: Floats) -> tuple[Axis, Basis]:
        place, most = side
        values = inputs[place, self._learned]
        if side == NOTHING:
            return Axis(0, np.zeros(0, np.float32)), Basis(
                np.zeros(len(values), np.uint8), np.ones((1, 1)), np.ones(1)
            )
        if place >= len(self._own):
            return ordered_axis(place, values, most)
        return (
            named_axis(place, values, most)
            if self._are_names[place]
            else ordered_axis(place, values, most, blank=-1)
        )


def _alone(place: int) -> Term:
    return (place, FINE + 1), NOTHING


def _pair(one: int, other: int) -> Term:
    return (one, COARSE), (other, COARSE)


def _likeliest(bases: Mapping[Term, Basis], sizes: Mapping[Term, float]) -> dict[Term, Basis]:
    """Return the bases at their expected sizes, with the MOST_SHAPES shapes that vary most, and the constant."""
    variances = {term: sizes[term] * basis.variances for term, basis in bases.items()}
    least = np.sort(np.concatenate(list(variances.values())))[-MOST_SHAPES:][0]
    kept = {term: (each >= least) | (term == CONSTANT) for term, each in variances.items()}
    return {
        term: Basis(basis.cells, basis.shapes[:, kept[term]], variances[term][kept[term]])
        for term, basis in bases.items()
        if kept[term].any()
    }


def _effects(tables: Mapping[Term, Floats], axes: Mapping[Side, Axis], width: int) -> Effects:
    sides = list(dict.fromkeys(side for term in tables for side in term))
    pairs = np.array([[sides.index(side) for side in term] for term in tables])
    return Effects(
        width,
        tuple(axes[side] for side in sides),
        pairs,
        np.concatenate(list(tables.values()), dtype=np.float32),
    )
