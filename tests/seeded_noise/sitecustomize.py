"""Python runs this at the start of each process that a test starts. It makes hidden labels' noise repeatable.

The product's noise has no seed, so any test of what a small crowd learned would now and then fail by chance.
"""

import sys
from types import ModuleType


def with_noise(sums, deviation):
    """As large as the real noise. The sorted sums seed it, since parties and their sums come in any order."""
    import numpy as np

    random = np.random.default_rng([round(deviation), *np.abs(np.sort(sums)).tolist()])
    return sums + random.normal(0, deviation, len(sums)).round().astype(np.int64)[sums.argsort().argsort()]


sys.modules["wocbots.privacy.noise"] = noise = ModuleType("wocbots.privacy.noise")
noise.with_noise = with_noise
