"""Finding which of many columns matter, and whether a column of many names does, by group testing.

A sum for each of hundreds of columns would take more bits than a party is allowed. So a survey adds the columns'
trends together in a few pools, with random signs, and asks for one sum for each pool. A strong column stands out from
the noise in its pool as well as it would in a sum of its own. Each step pools the likeliest columns afresh.
Names are pooled in the same way. The more their pools differ, the more their column matters.
"""

from collections.abc import Mapping, Sequence
from math import ceil, sqrt

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Cells
from wocbots.learners.additive.asked import Coefficients, Cut, NoisySums, Pooling, Question, for_every_output
from wocbots.learners.additive.bins import BLANK, COARSE, NAME, TREND
from wocbots.learners.additive.limits import FEW_NAMES, NAMES_STEP, candidates
from wocbots.learners.additive.messages import MOST_SUMS, Offer
from wocbots.privacy.encrypted_sums import Weighting, plain_sums
from wocbots.targets.fractions import Fractions
from wocbots.targets.target import PerOutput

ALL_NAMES = 20_000  # that a survey tells apart, shared among the columns, so that a question stays small
POOLS_A_COLUMN = 16  # of many names: enough to tell the size of its effect
BITS_A_POOL = 2.5  # that an answer is expected to take
MOST_POOLS = 100
ROUNDING = 1.2  # of an answer, in deviations of its noise and chance together
PRECISION = 32  # stands for a trend of 1 among a question's whole numbers
ATTENUATION = 0.85  # of the slope at the base rate, since strong effects take many rows' chances away from it
CONVICTION = 0.02  # how many coefficients' worth of evidence the usual size of an effect counts for
RESIZINGS = 6
GREATEST = 2.0  # size of one input's effect

_TREND = ndtri((np.arange(COARSE) + 0.5) / COARSE)


class Survey:
    """Holds what a survey's answers say of each input. `names` are those of each input that is a category.

    An input's size is the variance of its effect, as a multiple of its basis's variances. Most have the `usual`.
    """

    def __init__(
        self,
        inputs: Mapping[str, Cells],
        names: Sequence[tuple[str, ...] | None],
        usual: Floats,
        fractions: Fractions,
    ) -> None:
        self._inputs, self._usual, self._fractions = inputs, usual, fractions
        most = ALL_NAMES // max(sum(each is not None for each in names), 1)
        octiles = np.arange(1, COARSE) / COARSE
        self._cuts = [
            Cut(name, (), octiles) if own is None else Cut(name, own[:most], np.zeros(0))
            for name, own in zip(inputs, names, strict=True)
        ]
        self._has_many_names = np.array([len(each or ()) > FEW_NAMES for each in names])
        self._bins = [cut.bins_of(inputs[cut.input]).astype(np.int16) for cut in self._cuts]
        shapes = list(map(_shapes, self._cuts, self._bins))
        self._shapes = sparse.vstack(shapes, "csr")  # (shapes, rows)
        self._owners = np.repeat(np.arange(len(shapes)), [each.shape[0] for each in shapes])
        self._asked: set[str] = set()
        # How each answer moves with each shape's coefficient, and the answers, both in deviations of their error.
        outputs = fractions.target.outputs
        self._slopes, self._values = np.zeros((outputs, 0, len(self._owners))), np.zeros((outputs, 0))

    def add(self, question: Question, sums: NoisySums) -> None:
        """Take in the answers to one of the survey's questions, of this training or an earlier one."""
        by_row = np.zeros((self._shapes.shape[1], sums.values.shape[-1]), np.float32)
        coefficients = np.hstack([each.coefficients[each.cells] for each in sums.weightings])
        by_row[sums.rows] = sums.weights[:, None] * (coefficients - coefficients.mean(axis=0))
        rates = np.reshape(sums.base_rate, (-1, 1))
        errors = np.sqrt(sums.variances + self._fractions.variances(rates) * np.square(by_row).sum(axis=0))
        slopes = (ATTENUATION * self._fractions.slopes(rates) / errors)[..., None] * (self._shapes @ by_row).T
        self._slopes = np.concatenate([self._slopes, slopes], axis=1)
        self._values = np.hstack([self._values, sums.values / errors])
        self._asked |= {cut.input for cut in question.cuts}

    def sizes(self) -> Floats:
        """Return each input's likely size, by MacKay's evidence updates. One that no question read has the usual."""
        slopes, sizes = self._slopes, self._usual
        was_asked = [name in self._asked for name in self._inputs]
        for _ in range(RESIZINGS):
            variances = sizes[self._owners]
            weighed = np.linalg.solve((slopes * variances) @ slopes.mT + np.eye(slopes.shape[1]), slopes)
            means = variances * (self._values[:, None] @ weighed)
            squares = np.bincount(self._owners, np.square(means).sum(axis=(0, 1)))
            determined = np.bincount(self._owners, variances * (slopes * weighed).sum(axis=(0, 1)))
            found = (squares + CONVICTION * self._usual) / (determined + CONVICTION)
            sizes = np.where(was_asked, found.clip(max=GREATEST), self._usual)
        return sizes

    def ask(self, step: int, offer: Offer, base_rate: PerOutput, longest: float) -> tuple[Question, Ints]:
        """Return a step's question, and the sums that are expected."""
        likeliest = np.argsort(-self.sizes(), kind="stable")
        levels, outputs = self._fractions.levels, self._fractions.target.outputs
        count = int(np.clip(offer.bits / BITS_A_POOL / outputs, 1, min(MOST_POOLS, MOST_SUMS // outputs)))
        if step == NAMES_STEP and self._has_many_names.any():
            chosen = likeliest[self._has_many_names[likeliest]]
            spread = min(ceil(count / len(chosen)), POOLS_A_COLUMN)
        else:
            chosen, spread = likeliest[: candidates(step)], 1
        count, random = min(count, len(chosen) * spread), np.random.default_rng(self._values.size)
        effects = {place: self._random_effect(place, offer.rows, spread, random) for place in chosen.tolist()}
        tables = [Weighting(self._bins[place][offer.rows], each) for place, each in effects.items()]
        variance = self._fractions.variances(np.ravel(base_rate)).mean()
        chance = variance * float(offer.weights @ offer.weights) * longest**2 / count
        question = Question(
            (Cut("", (), np.zeros(0)), *(self._cuts[place] for place in chosen)),
            tuple(Coefficients((place, 0), each[:, None]) for place, each in enumerate(effects.values(), 1)),
            order=for_every_output(np.arange(count), outputs),
            step=ceil(levels * ROUNDING * sqrt(offer.deviation**2 + chance)),
            base_rate=base_rate,
            surplus=np.zeros((*self._fractions.target.shape, count)),
            weight=int(offer.weights.sum()),
            pooling=Pooling.of(tables, count, longest),
            levels=levels,
        )
        expected = base_rate * plain_sums(question.weightings(self._inputs, offer.rows), offer.weights)
        return question, (levels * expected).round().astype(np.int64)

    def _random_effect(self, place: int, rows: Ints, spread: int, random: np.random.Generator) -> Ints:
        """Return an input's coefficients (bins, sums), centred over the rows. Names are dealt to `spread` sums."""
        cut = self._cuts[place]
        if len(cut.shares):
            values = random.choice([-1, 1]) * np.r_[random.choice([-1, 1]), _TREND][:, None]
        else:  # Names go in pairs that are about equally common, with opposite signs.
            pairs, is_second = np.divmod(np.arange(len(cut.names) + 1), 2)
            signs = random.choice([-1, 1], pairs[-1] + 1)[pairs] * (1 - 2 * is_second)
            values = signs[:, None] * np.eye(spread)[pairs % spread]
        shares = np.bincount(self._bins[place][rows], minlength=len(values)) / len(rows)
        return np.rint(PRECISION * (values - shares @ values)).astype(np.int64)


def _shapes(cut: Cut, bins: Ints) -> sparse.csr_array:
    """Return the shapes (shapes, rows) whose coefficients vary by 1 at size 1: a blank and a trend, or each name."""
    if len(cut.shares):
        values, places, count = np.r_[sqrt(BLANK), sqrt(TREND) * _TREND][bins], bins.clip(max=1), 2
    else:
        values, places, count = np.full(len(bins), sqrt(NAME)), bins, len(cut.names) + 1
    return sparse.csr_array(
        (values, (places, np.arange(len(bins), dtype=np.int32))), (count, len(bins)), np.float32
    )
