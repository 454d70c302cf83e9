import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtri

from wocbots.data.cells import Categories
from wocbots.data.columns.days import phase
from wocbots.data.columns.encoding import Z_LIMIT, CategoryEncoder, CycleEncoder, NumberEncoder, RankEncoder
from wocbots.data.columns.interpolation import FEWEST_VALUES, Interpolator
from wocbots.learners.encoders import fit_encoder, rising

pytestmark = pytest.mark.filterwarnings("error")

SAMPLES = {
    "normal": lambda random, size: random.normal(size=size),
    "heavy tails": lambda random, size: random.standard_cauchy(size) ** 5,
    "one long tail": lambda random, size: random.lognormal(0, 8, size),
    "few values": lambda random, size: random.integers(-2, 3, size).astype(float),
    "one value": lambda random, size: np.full(size, 7.0),
    "far from zero": lambda random, size: 1.7e15 + random.integers(0, 500, size),
    "far clusters": lambda random, size: random.normal(size=size) + random.choice([-1e9, 0, 1e12], size),
    "tiny": lambda random, size: random.normal(size=size) * 1e-200,
    "huge": lambda random, size: random.normal(size=size) * 1e200,
}


def near(knots):
    """Each knot, the numbers next to it, and the ends of the number line."""
    ends = [0.0, -0.0, 1e300, -1e300, np.inf, -np.inf]
    return np.concatenate([knots, np.nextafter(knots, np.inf), np.nextafter(knots, -np.inf), ends])


def assert_interpolates_as_numpy(knots, values):
    heights = np.sqrt(np.arange(len(knots))) - 2
    before, expected = values.copy(), np.interp(values, knots, heights)
    assert_allclose(Interpolator(knots, heights)(values), expected, rtol=0, atol=1e-14)
    assert_array_equal(values, before)


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("count", [1, 2, 3, 64, 300])
@pytest.mark.parametrize("in_order", [np.unique, np.sort])
def test_interpolation_is_numpys_at_any_scale_and_with_repeated_knots(kind, count, in_order):
    random = np.random.default_rng(count)
    knots = in_order(SAMPLES[kind](random, count))
    assert_interpolates_as_numpy(knots, np.concatenate([SAMPLES[kind](random, FEWEST_VALUES), near(knots)]))


@given(st.lists(st.floats(-1e300, 1e300) | st.floats(-9, 9), min_size=1, max_size=20))
def test_interpolation_is_numpys_on_any_knots(numbers):
    knots = np.unique(numbers)
    values = np.concatenate([near(knots), knots[1:] / 2 + knots[:-1] / 2])
    assert_interpolates_as_numpy(knots, np.resize(values, FEWEST_VALUES))


def plainly(encoder, cell):
    """One number's inputs, by the definition."""
    bins = np.eye(len(encoder.edges) + 1)[np.searchsorted(encoder.edges, cell)] if len(encoder.edges) else []
    z_score = np.clip((cell - encoder.mean) / encoder.deviation, -Z_LIMIT, Z_LIMIT)
    known = [np.interp(cell, encoder.rank.knots, encoder.rank.ranks), z_score, *bins]
    return np.float32(
        ([0] * len(known) if np.isnan(cell) else known) + [np.isnan(cell)] * encoder.flags_blanks
    )


@pytest.mark.parametrize("knots", [[1.0], [-2.0, 0.0, 0.5, 30.0]])
@pytest.mark.parametrize("edges", [[], [0.5], [-1.0, 0.0, 2.0]])
@pytest.mark.parametrize("flags_blanks", [False, True])
def test_a_number_becomes_its_rank_z_score_and_bin_in_a_batch_of_any_size(knots, edges, flags_blanks):
    rank = RankEncoder(np.array(knots), np.linspace(-1, 2, len(knots)))
    encoder = NumberEncoder(rank, 0.25, 1.5, 0, np.array(edges), flags_blanks)
    cells = np.concatenate([[np.nan], near(np.array(knots + edges)), np.linspace(-3, 3, 20)])
    expected = np.array([plainly(encoder, cell) for cell in cells]).T
    for copies in (1, FEWEST_VALUES):
        assert_array_equal(encoder.encode(np.tile(cells, copies)), np.tile(expected, copies))
        assert_array_equal(rank.encode(np.tile(cells, copies)), np.tile(expected[:1], copies))


def test_waves_make_a_turn_and_more_over_a_numbers_ranks_and_leave_its_other_inputs_alone():
    shares = np.linspace(0.001, 0.999, 200)
    rank = RankEncoder(shares, ndtri(shares))
    without, with_waves = (NumberEncoder(rank, 0.5, 0.3, waves, np.array([0.2]), True) for waves in (0, 3))
    inputs = with_waves.encode(cells := np.append(shares, np.nan))
    assert_allclose(inputs[2:5, :-1], np.cos(np.outer([2, 3, 4], np.pi * shares)), atol=0.13)
    assert_array_equal(inputs[2:5, -1], 0)
    assert_array_equal(np.delete(inputs, [2, 3, 4], axis=0), without.encode(cells))
    assert_array_equal(with_waves.encode(cells[7:8]), inputs[:, 7:8])


@pytest.mark.parametrize(
    ("rows", "distinct", "slope", "waves"),
    [(2000, 50, 1, 3), (500, 50, 1, 0), (2000, 5, 1, 0), (2000, 50, 0, 0)],
)
def test_only_a_telling_number_with_many_rows_and_values_gets_waves(rows, distinct, slope, waves):
    random = np.random.default_rng(0)
    cells = random.integers(distinct, size=rows) / distinct
    encoder = fit_encoder(cells, 6 * slope * (cells - 0.5) + random.logistic(size=rows) > 0, with_labels=True)
    assert (encoder.waves, rising(encoder).waves) == (waves, 0)


def test_a_common_name_or_blank_sets_its_own_input_and_every_known_name_its_effect():
    cells = Categories(("common", "new", "rare"), np.array([0, 1, 2, -1]))
    flags = [[1, 0, 0, 0], [0, 0, 0, 1]]
    with_effects = CategoryEncoder(("common", ""), ("rare",), np.array([0.5, -1, 2]))
    assert with_effects.encode(cells).tolist() == [*flags, [0.5, 0, 2, -1]]
    assert CategoryEncoder(("common", ""), ("rare",)).encode(cells).tolist() == flags
    assert CategoryEncoder((), ("rare",)).encode(cells).tolist() == [[0, 0, 0, 0]]


def test_a_phase_counts_from_midnight_monday_the_first_and_new_year():
    days = np.array([19_753.75, -0.5, np.nan])  # Wednesday 2024-01-31 18:00, Wednesday 1969-12-31 12:00
    expected = {
        "day": [0.75, 0.5],
        "week": [2 / 7] * 2,
        "month": [30 / 31] * 2,
        "year": [30 / 366, 364 / 366],
    }
    for cycle, phases in expected.items():
        assert_allclose(phase(days, cycle), [*phases, np.nan])


def test_a_phase_is_a_point_on_a_circle_and_a_bin():
    inputs = CycleEncoder("day", np.array([0.4])).encode(np.array([7.25, 7.5, np.nan]))
    assert_allclose(inputs.T, [[1, 0, 1, 0], [0, -1, 0, 1], [0, 0, 0, 0]], atol=1e-7)
