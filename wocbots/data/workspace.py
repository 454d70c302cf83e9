"""Large working arrays, whose memory is reused from one round to the next.

The system takes large blocks back when they are freed, and clears their pages again for the next round.
That makes a big prediction take half as long again.
"""

from math import prod
from weakref import finalize

import numpy as np
from numpy.typing import DTypeLike

from wocbots.data.arrays import Floats

MOST_SPARE_BYTES = 2**26

# By size, in powers of two. A smaller array is as quick to allocate afresh.
# Appending and popping are atomic, so threads need no lock.
_spare: dict[int, list[memoryview]] = {2**power: [] for power in range(17, 25)}


def working_array(shape: tuple[int, ...], dtype: DTypeLike) -> Floats:
    """Return an uninitialised array. Its memory is reused once it and all its views are gone."""
    cells = prod(shape)
    size = 1 << (cells * np.dtype(dtype).itemsize - 1).bit_length()
    if size not in _spare:
        return np.empty(shape, dtype)
    try:
        block = _spare[size].pop()
    except IndexError:
        block = np.empty(size, np.uint8).data
    finalize(flat := np.frombuffer(block, dtype, cells), _give_back, block)
    return flat.reshape(shape)


def _give_back(block: memoryview) -> None:
    if len(block) + sum(size * len(blocks) for size, blocks in _spare.items()) <= MOST_SPARE_BYTES:
        _spare[len(block)].append(block)
