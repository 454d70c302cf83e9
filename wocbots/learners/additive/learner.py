"""One agent's side of a training with hidden labels. At each stage it asks for sums, and fits its tables to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from math import ceil, sqrt

import numpy as np

from wocbots.crowd.agent import abstains
from wocbots.crowd.models.additive import Axis, Effects
from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Cells, Table
from wocbots.data.columns.column import Column
from wocbots.data.columns.constraints import Constraints, require_ordered
from wocbots.learners.additive.asked import Coefficients, Cut, NoisySums, Question, for_every_output
from wocbots.learners.additive.bins import COARSE, Basis, made_monotonic
from wocbots.learners.additive.inputs import NOTHING, Inputs, Side
from wocbots.learners.additive.limits import FEW_NAMES, MOST_NAMES, most_columns
from wocbots.learners.additive.messages import MOST_SUMS, Briefing, Offer
from wocbots.learners.additive.questions import choose_sums, scaled_by_row, scaled_by_table
from wocbots.learners.additive.regression import Regression
from wocbots.learners.additive.small_tables import (
    CAUTION,
    COARSE_STEP,
    FEW_COLUMNS,
    budget_used,
    effect_size,
    sums_asked,
)
from wocbots.learners.additive.survey import Survey
from wocbots.privacy.encrypted_sums import LONGEST, Weighting, plain_sums
from wocbots.targets.fractions import ZERO_OR_ONE
from wocbots.targets.target import PerOutput

# How big each kind of effect is expected to be, as a multiple of its basis's variances. Columns share theirs.
BASE_RATE, COLUMNS = 4.0, 2.0
BASE_RATE_AGAIN, COLUMNS_AGAIN, PAIR, PAIR_WITH_OPINION = 0.01, 2.0, 0.03, 0.05
RECALL = 2.0  # how much of an effect that one second thought found is expected in the next
USUAL_EFFECT = 0.4  # in log-odds; a column with a greater one is expected to matter more in pairs too
CONVICTION = 2.0  # in those sizes. It is less among many columns, of which a few hold most of the effect.
MOST_PAIRS = 60
MOST_ROWS_SCALED = 30_000  # one by one. With more rows that is slow, and the noise matters little.
# At one stage, apart from those for a column of many names. Several outputs share the bits, and so fit fewer shapes.
MOST_SHAPES, USUAL_SUMS = 300, 200
FOR_NAMES = 0.9  # of the bits that an agent has left, at most
STEP = 0.7  # to which an answer is rounded, in deviations of its noise and chance together
STEP_FOR_NAMES = 1.2  # coarser, so that the bits last for a sum for each of many names
BITS_A_SUM = 3  # that an answer is expected to take
FAINTEST = 0.01  # in log-odds over the rows; a table with less effect is not worth looking up

Term = tuple[Side, Side]  # what one table is over
CONSTANT: Term = NOTHING, NOTHING


@dataclass(frozen=True)
class Stage:
    """What an agent knows of its rows at one stage, and the effects that it looks for."""

    inputs: Floats  # (inputs, rows), as the model reads them
    named: Mapping[str, Cells]  # the same inputs in the same order, before they were put in bins
    offsets: Floats  # (..., rows) the scores to which the effects are added
    base_rate: PerOutput
    axes: Mapping[Side, Axis]
    bases: Mapping[Term, Basis]
    regression: Regression


class SumsLearner:
    """Learns each stage in three steps: `begin`, `ask` if there are new rows, and `learn`.

    It gives opinions on all of the table's rows, of which it learns from about `learned`. `ids` numbers each row's id,
    if an id may have several rows. An agent with many columns or names takes a survey before its first stage.
    Only the first stage reads a column that the `constraints` give a direction.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        table: Table,
        learned: int,
        ids: Ints | None = None,
        constraints: Constraints | None = None,
    ) -> None:
        require_ordered(constraints := constraints or {}, columns)
        table = {column.name: table[column.name] for column in columns}
        ids = np.arange(len(table[columns[0].name])) if ids is None else ids
        self._own = own = Inputs(columns, table, ids, constraints)
        self.model, self.named = own.blank_model, own.named
        counts = {_alone(place): len(names or ()) for place, names in enumerate(own.names)}
        self._many_names = {term: count for term, count in counts.items() if count > FEW_NAMES}
        self._usual = COLUMNS * np.array(own.stakes) / sum(own.stakes)
        self._sizes = dict(enumerate(self._usual.tolist()))  # of the inputs that it learns from, by place
        self._abstains, self._learned = abstains(table, needs_every_cell=False), learned
        self._scale, self._longest = 1.0, float(LONGEST)
        self.fractions = ZERO_OR_ONE  # as its latest briefing has them
        # The size of each column's details, as the first stage found it. Later stages ask most about jagged columns.
        self._details: dict[Term, float] = {}
        self._sums: list[NoisySums] = []  # of earlier stages, which say as much about a later offset
        self._found: list[dict[Term, float]] = []  # each stage's tables, by their mean square over the rows

    @property
    def stages_learned(self) -> int:
        return len(self._found)

    def ask_survey(self, step: int, briefing: Briefing, offer: Offer) -> tuple[Question, Ints]:
        """Return the question of one of the survey's steps, and the sums that are expected."""
        return self._survey.ask(step, offer, briefing.base_rate, self._longest_for(briefing))

    def learn_survey(self, answered: Sequence[tuple[Question, NoisySums]]) -> None:
        """Take in a step's answers, old and new, and choose the columns to learn from."""
        for question, sums in answered:
            self._survey.add(question, sums)
            self._sums.append(sums)
        sizes, rows = self._survey.sizes(), self._own.values.shape[1]
        likeliest = np.argsort(-sizes, kind="stable")
        kept = likeliest[: most_columns(rows)] if len(self.model.columns) > most_columns(rows) else likeliest
        self._sizes = {place: float(sizes[place]) for place in sorted(kept.tolist())}

    def begin(self, briefing: Briefing, pooled: Floats | None = None, heard: Floats | None = None) -> Stage:
        """Lay the next stage out. A second thought corrects `pooled` from what it `heard`."""
        self.fractions, outputs = briefing.fractions, briefing.fractions.target.outputs
        if pooled is None or heard is None:
            self._scale = effect_size(self._learned, briefing.rho)
            self._longest = self._longest_for(briefing)
            inputs, named, sizes = self._own.values, self.named, self._first_sizes()
            offsets: Floats = np.zeros(inputs.shape[1]) + self.fractions.scores_of(briefing.base_rate)
        else:
            inputs = np.vstack([self._own.values, heard], dtype=np.float32)
            offsets, sizes = pooled, self._later_sizes(heard)
            voices = (
                "\n" * (1 + output) + voice
                for voice in ("pooled", *briefing.voices)
                for output in range(outputs)
            )
            named = self.named | dict(zip(voices, heard, strict=True))
        sizes = {term: size if term == CONSTANT else self._scale * size for term, size in sizes.items()}
        cut = {side: self._own.cut(side, inputs) for side in {side for term in sizes for side in term}}
        most = int(MOST_SHAPES / sqrt(outputs)) + max(self._many_names.values(), default=0)
        bases = {
            term: cut[term[0]][1].crossed(cut[term[1]][1]).sized(size, self._details.get(term, size))
            for term, size in sizes.items()
        }
        bases = _likeliest(bases, most)
        axes = {side: axis for side, (axis, _) in cut.items()}
        conviction = CONVICTION * (1 if self.stages_learned else min(FEW_COLUMNS / len(self._own), 1))
        # Sizes that follow a small table's sums closely would give more of its labels away.
        conviction *= (CAUTION if self._holds_back else 1) / self._scale
        regression = Regression(list(bases.values()), offsets, conviction, self.fractions)
        return Stage(inputs, named, offsets, briefing.base_rate, axes, bases, regression)

    def ask(self, stage: Stage, earlier: Sequence[NoisySums], offer: Offer) -> tuple[Question, Ints]:
        """Return the question that would teach most beside the earlier answers, and the sums that are expected."""
        fit, rows, weights = stage.regression.fit([*self._sums, *earlier]), offer.rows, offer.weights
        fractions, outputs = self.fractions, self.fractions.target.outputs
        chances = fractions.expected(stage.offsets + fit.added)[..., rows]
        bases = [
            basis.on(rows, each) for basis, each in zip(stage.bases.values(), fit.variances, strict=True)
        ]
        slope = float(np.mean(fractions.slopes(chances) @ weights)) + 1e-9
        chance = float(np.mean(fractions.variances(chances) @ weights**2)) + 1e-9
        of_names = [each for term, each in zip(stage.bases, bases, strict=True) if term in self._many_names]
        most = _most_sums(offer, of_names, slope**2 / chance, outputs)
        if self._holds_back:
            most = min(most, sums_asked(len(rows), self._learned, len(self._own)))
        chosen = choose_sums(bases, slope**2 / chance, offer.deviation / self._longest * slope / chance, most)
        # A later stage reads opinions, which change with each training, and so would change each row's scale.
        by_row = not (self.stages_learned or self._holds_back or self._learned > MOST_ROWS_SCALED)
        chosen, pooling = (scaled_by_row if by_row else scaled_by_table)(chosen, self._longest)
        terms = [term for term, each in zip(stage.bases, chosen, strict=True) if each.coefficients.size]
        chosen = [each for each in chosen if each.coefficients.size]
        summed = pooling.pooled(chosen) if pooling else chosen
        squared = [Weighting(each.cells, each.coefficients**2) for each in summed]
        squares = plain_sums(squared, np.ones(len(rows)))
        expected = (fractions.levels * plain_sums(summed, weights * chances)).round()
        sides = list(dict.fromkeys(side for term in terms for side in term))
        tables = (
            Coefficients(
                (sides.index(one), sides.index(other)),
                each.coefficients.astype(np.int32).reshape(stage.axes[one].bins, stage.axes[other].bins, -1),
            )
            for (one, other), each in zip(terms, chosen, strict=True)
        )
        usual_step = COARSE_STEP if self._holds_back else STEP
        step = STEP_FOR_NAMES if most > _most_sums(offer, (), 0, outputs) else usual_step
        error = sqrt(offer.deviation**2 + chance * squares.mean() / len(rows))
        question = Question(
            tuple(self._recorded(side, stage, rows) for side in sides),
            tuple(tables),
            order=for_every_output(np.argsort(-squares, kind="stable"), outputs),
            step=ceil(fractions.levels * step * error),
            base_rate=stage.base_rate,
            surplus=expected / fractions.levels - stage.base_rate * plain_sums(summed, weights),
            weight=int(weights.sum()),
            pooling=pooling,
            levels=fractions.levels,
        )
        return question, expected.astype(np.int64)

    def learn(self, stage: Stage, answers: Sequence[NoisySums]) -> Floats:
        """Add the stage's tables to the model, and give their opinion on every row."""
        if not stage.regression.was_fitted:
            # This is what `ask` did before the last answer, so the same answers give the same model again.
            stage.regression.fit([*self._sums, *answers[:-1]])
        fit = stage.regression.fit([*self._sums, *answers])
        tables = dict(zip(stage.bases, map(self.fractions.target.centred, fit.tables), strict=True))
        for place, direction in self._own.directions.items():
            if (term := _alone(place)) in tables:
                tables[term] = made_monotonic(tables[term], stage.bases[term], direction)
        found = {
            term: float(np.square(each)[..., stage.bases[term].cells].mean()) for term, each in tables.items()
        }
        kept = {term: each for term, each in tables.items() if term == CONSTANT or found[term] > FAINTEST**2}
        if not self.stages_learned:
            kept[CONSTANT] = kept[CONSTANT] + stage.offsets[..., :1]
        effects = _effects(kept, stage.axes, len(stage.inputs))
        if self.stages_learned:
            self.model = replace(self.model, thoughts=(*self.model.thoughts, effects))
        else:
            sizes = self._first_sizes()
            self._details = {
                term: self._scale * sizes[term] * float(size)
                for term, size in zip(stage.bases, fit.details, strict=True)
            }
            self.model = replace(self.model, first=effects, task=self.fractions.target.task)
        self._sums += answers
        self._found.append(found)
        return np.where(self._abstains, np.nan, effects.log_odds(stage.inputs.T)).astype(np.float32)

    @property
    def _holds_back(self) -> bool:
        """Whether its table is so small that it uses less than its budget."""
        return self._longest < LONGEST

    @cached_property
    def _survey(self) -> Survey:
        return Survey(self.named, self._own.names, self._usual, self.fractions)

    def _longest_for(self, briefing: Briefing) -> float:
        return LONGEST * sqrt(budget_used(self._learned, len(self.model.columns), briefing.rho))

    def _recorded(self, side: Side, stage: Stage, rows: Ints) -> Cut:
        """Return how a side cuts these rows, in terms that outlast this training's encoders."""
        (place, _), axis = side, stage.axes[side]
        if side == NOTHING:
            return Cut("", (), np.zeros(0))
        name = list(stage.named)[place]
        if place < len(self._own) and (names := self._own.names[place]) is not None:
            return Cut(name, names[: axis.bins - 1], np.zeros(0))
        counts = np.bincount(axis.bin_of(stage.inputs[place, rows]), minlength=axis.bins)[1:].cumsum()
        return Cut(name, (), counts[:-1] / max(counts[-1], 1))

    def _first_sizes(self) -> dict[Term, float]:
        return {CONSTANT: BASE_RATE} | {_alone(place): size for place, size in self._sizes.items()}

    def _later_sizes(self, heard: Floats) -> dict[Term, float]:
        """Return the sizes of each column again, and of the likeliest pairs of a column with another or an opinion."""
        own, first = [place for place in self._sizes if place not in self._own.directions], self._found[0]
        sway = {place: np.sqrt(first.get(_alone(place), 0) + 0.005) / USUAL_EFFECT for place in own}
        single = heard[self.fractions.target.outputs :]  # those after the pooled opinion
        spreads = single[: len(single) // self.stages_learned].std(axis=1, dtype=np.float64) + 1e-9
        voices = dict(
            enumerate(spreads / np.sqrt(np.square(spreads).mean()), len(self._own) + len(heard) - len(single))
        )
        pairs = {_pair(one, other): PAIR * sway[one] * sway[other] for one, other in combinations(own, 2)}
        pairs |= {
            _pair(one, other): PAIR_WITH_OPINION * sway[one] * voices[other]
            for one, other in product(own, voices)
        }
        pairs = {term: size + RECALL * self._found[-1].get(term, 0) for term, size in pairs.items()}
        likeliest = sorted(pairs, key=lambda term: -pairs[term])[:MOST_PAIRS]
        of_columns = COLUMNS_AGAIN / (CAUTION if self._holds_back else 1)
        again = {_alone(place): of_columns / len(own) * sway[place] for place in own}
        return {CONSTANT: BASE_RATE_AGAIN} | again | {term: pairs[term] for term in likeliest}


def _alone(place: int) -> Term:
    return (place, MOST_NAMES + 1), NOTHING


def _pair(one: int, other: int) -> Term:
    return (one, COARSE), (other, COARSE)


def _most_sums(offer: Offer, of_names: Sequence[Basis], information: float, outputs: int) -> int:
    """Return how many sums to ask for each output at most, given the bases of the columns that have many names.

    A row has only one name, so a sum for each name takes no more of the budget than one for all, but it takes bits.
    Names whose effects would stand out from chance may therefore have those of the later stages.
    """
    usual = min(max(offer.bits // BITS_A_SUM // outputs, 1), USUAL_SUMS, MOST_SUMS // outputs)
    names = sum(int(np.sum(information * each.variances > 1)) for each in of_names)
    most = min(int(FOR_NAMES * offer.bits_left / BITS_A_SUM), MOST_SUMS) // outputs
    return max(usual, min(usual + names, most))


def _likeliest(bases: Mapping[Term, Basis], most: int) -> dict[Term, Basis]:
    """Return the bases with only the `most` shapes of greatest variance, and the constant."""
    least = np.sort(np.concatenate([basis.variances for basis in bases.values()]))[-most:][0]
    kept = {term: (basis.variances >= least) | (term == CONSTANT) for term, basis in bases.items()}
    return {
        term: Basis(basis.cells, basis.shapes[:, kept[term]], basis.variances[kept[term]])
        for term, basis in bases.items()
        if kept[term].any()
    }


def _effects(tables: Mapping[Term, Floats], axes: Mapping[Side, Axis], width: int) -> Effects:
    sides = list(dict.fromkeys(side for term in tables for side in term))
    pairs = np.array([[sides.index(side) for side in term] for term in tables])
    values = np.concatenate(list(tables.values()), axis=-1, dtype=np.float32)
    return Effects(width, tuple(axes[side] for side in sides), pairs, values)
