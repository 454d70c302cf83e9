import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wocbots.errors import InputError
from wocbots.privacy import encrypted_sums as module
from wocbots.privacy.encrypted_sums import LONGEST, LabelAdder, LabelKey, Weighting, plain_sums


def summed(key, labels, weightings, expected=None):
    expected = np.zeros(1, int) if expected is None else expected
    return b"".join(LabelAdder(key.public)(b"".join(key.encrypt(labels)), weightings, expected))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 80), st.integers(1, 12), st.sampled_from([0, 0.3, 1]), st.integers(0, 2**32 - 1))
def test_encrypted_sums_equal_the_plain_ones(rows, cells, rate, seed):
    random = np.random.default_rng(seed)
    labels, key = (random.random(rows) < rate) * random.integers(-3, 4, rows), LabelKey(rows, 4)
    expected = random.integers(-2, 3, 9)
    weightings = [
        Weighting(random.integers(0, cells, rows), random.integers(-most, most + 1, (cells, 3)))
        for most in (0, 2, LONGEST)
    ]
    by_hand = np.concatenate([labels @ each.coefficients[each.cells] for each in weightings])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "BLOCK", 32)
        assert (
            key.decrypt(summed(key, labels, weightings, expected)).tolist() == (by_hand - expected).tolist()
        )
    assert plain_sums(weightings, labels).tolist() == by_hand.tolist()


def test_a_weighting_with_a_cell_for_almost_every_row_is_summed_in_blocks(monkeypatch):
    monkeypatch.setattr(module, "BLOCK", 2 * module.MANY_CELLS)
    random, key, expected = np.random.default_rng(0), LabelKey(1500), np.array([5, 0, -7])
    coefficients = random.integers(-LONGEST, LONGEST + 1, (1400, 3), np.int16)
    coefficients[:, 1] = 0
    labels, weightings = random.integers(2, size=1500), [Weighting(np.arange(1500) % 1400, coefficients)]
    found = key.decrypt(summed(key, labels, weightings, expected))
    assert found.tolist() == (labels @ coefficients[weightings[0].cells] - expected).tolist()


def test_weightings_over_the_same_columns_share_their_additions(monkeypatch):
    random, key, added = np.random.default_rng(0), LabelKey(600), []
    labels, (one, other) = random.integers(2, size=600), random.integers(4, size=(2, 600), dtype=np.uint16)
    fine = random.integers(100, size=600)
    weightings = [
        Weighting(cells, random.integers(-9, 10, (100, 1)))
        for cells in (one, fine, other, 4 * one + other, one)
    ]
    add_runs = module.add_runs
    monkeypatch.setattr(module, "add_runs", lambda *given: added.append(len(given[0])) or add_runs(*given))
    found = key.decrypt(summed(key, labels, weightings, np.zeros(5, int)))
    assert found.tolist() == plain_sums(weightings, labels).tolist()
    assert added.count(600) == 4  # both points of each label, for `fine` and for all the others


@pytest.mark.parametrize("sign", [1, -1])
def test_the_greatest_honest_sum_decrypts_and_the_next_does_not(sign):
    key, labels = LabelKey(50), np.ones(50, bool)
    cells = np.minimum(np.arange(50), 1)
    at, past = (Weighting(cells, sign * np.array([[LONGEST + more], [LONGEST]])) for more in (0, 1))
    assert key.decrypt(summed(key, labels, [at])).tolist() == [sign * 50 * LONGEST]
    with pytest.raises(InputError, match="out of range"):
        key.decrypt(summed(key, labels, [past]))


def test_equal_labels_look_different_and_a_sum_of_one_row_is_not_that_row():
    key = LabelKey(20)
    encrypted = key.encrypt(np.ones(20, bool))
    first_row = Weighting(np.minimum(np.arange(20), 1), np.array([[1, 1], [0, 0]]))
    sums = LabelAdder(key.public)(b"".join(encrypted), [first_row], np.zeros(2, int))
    points = [each[half : half + 33] for each in (*encrypted, *sums) for half in (0, 33)]
    assert len(set(points)) == len(points)
    assert key.decrypt(b"".join(sums)).tolist() == [1, 1]


def test_what_is_not_on_the_curve_is_refused_on_either_side():
    key, off_curve = LabelKey(1), (b"\2" + bytes(31) + b"\5") * 2
    with pytest.raises(InputError, match="points on the curve"):
        key.decrypt(off_curve)
    with pytest.raises(InputError, match="points on the curve"):
        LabelAdder(key.public)(
            off_curve, [Weighting(np.zeros(1, int), np.ones((1, 1), int))], np.zeros(1, int)
        )


def test_another_key_reads_nothing():
    with pytest.raises(InputError, match="out of range"):
        LabelKey(5).decrypt(LabelKey(5).encrypt(np.ones(1, bool))[0])
