from math import exp, inf, nan, sqrt

import numpy as np
import pytest
from opendp import combinators, domains, measurements, metrics, mod
from scipy.stats import norm

from wocbots.errors import InputError
from wocbots.privacy.budget import DELTA, deviation_for, epsilon_of, require_epsilon, rho_of
from wocbots.privacy.noise import with_noise


@pytest.mark.parametrize("epsilon", [0.1, 1, 4, 8, 50])
def test_opendp_agrees_with_the_calculation(epsilon):
    mod.enable_features("contrib")
    space = domains.vector_domain(domains.atom_domain(T="i64")), metrics.l2_distance(T="i64")
    gaussian = measurements.make_gaussian(*space, deviation_for(rho_of(epsilon), 128))
    assert gaussian.map(128) == pytest.approx(rho_of(epsilon))
    theirs = combinators.make_zCDP_to_approxDP(gaussian).map(128).epsilon(DELTA)
    assert epsilon * 0.999 < theirs <= epsilon * (1 + 1e-9)
    assert epsilon_of(rho_of(epsilon)) == pytest.approx(epsilon)


@pytest.mark.parametrize("epsilon", [0.1, 1, 4, 8])
def test_the_exact_delta_of_such_noise_is_smaller_than_the_one_stated(epsilon):
    shift = sqrt(2 * rho_of(epsilon))
    exact = norm.cdf(shift / 2 - epsilon / shift) - exp(epsilon) * norm.cdf(-shift / 2 - epsilon / shift)
    assert DELTA / 20 < exact < DELTA


@pytest.mark.parametrize("epsilon", [0, -1, nan, inf])
def test_an_epsilon_that_is_no_positive_number_is_refused(epsilon):
    with pytest.raises(InputError, match="must be a positive number"):
        require_epsilon(epsilon)


def test_noise_has_the_deviation_asked_for_and_no_seed_repeats_it():
    draws = []
    for _ in range(2):
        np.random.seed(0)
        draws.append(with_noise(np.full(4000, 7), 300.0))
    assert abs(draws[0].mean() - 7) < 30
    assert draws[0].std() == pytest.approx(300, rel=0.07)
    assert abs(np.corrcoef(*draws)[0, 1]) < 0.1
