import numpy as np
from pytest import approx

from wocbots.privacy.bits import bits_allowed, code_lengths, within_limit


def test_the_code_is_prefix_free():
    """By Kraft's inequality, which is what makes a limit on length a limit on information."""
    assert code_lengths(np.array([0, 1, -1, 2, -3, 4])).tolist() == [1, 3, 3, 5, 5, 7]
    assert 0.99 < (0.5 ** code_lengths(np.arange(-(2**16), 2**16))).sum() <= 1


def test_answers_are_rounded_and_stop_at_the_first_that_does_not_fit():
    assert within_limit(np.array([4, -14, 900, 0]), 10, 8).tolist() == [0, -1]


def test_rare_labels_allow_fewer_bits():
    assert (bits_allowed(1000, 0.5), bits_allowed(1000, 0.11)) == approx((200, 100), abs=0.1)
