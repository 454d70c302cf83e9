"""Noise from OpenDP's exact sampler. It draws on the system's randomness, and no seed repeats it."""

from collections.abc import Callable

import numpy as np

from wocbots.data.arrays import Ints

Noise = Callable[[Ints, float], Ints]  # adds noise of this standard deviation to each sum


def with_noise(sums: Ints, deviation: float) -> Ints:
    """Add to each sum its own draw from the discrete Gaussian distribution."""
    from opendp import domains, measurements, metrics, mod  # slow to load, and only training needs it

    mod.enable_features("contrib")
    whole_numbers = domains.vector_domain(domains.atom_domain(T="i64"))
    gaussian = measurements.make_gaussian(whole_numbers, metrics.l2_distance(T="i64"), deviation)
    return np.array(gaussian(sums.tolist()), np.int64)
