"""Cutting a round's arrays down to the rows that an agent may be shown, and spreading its answers over all again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from wocbots.data.arrays import Bools

Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class ShownRows:
    """An array's last axis is the rows."""

    flags: Bools

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.flags))

    @property
    def is_all(self) -> bool:
        return self.count == len(self.flags)

    def ids(self, ids: Sequence[str]) -> Sequence[str]:
        return ids if self.is_all else list(compress(ids, self.flags.tobytes()))

    def cut(self, array: Array) -> Array:
        return array if self.is_all else array.compress(self.flags, axis=-1)

    def spread(self, array: Array, blank: float) -> Array:
        if self.is_all:
            return array
        whole = np.full((*array.shape[:-1], len(self.flags)), blank, array.dtype)
        whole[..., self.flags] = array
        return whole
