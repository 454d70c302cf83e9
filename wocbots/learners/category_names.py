"""Which category names a model may keep. A name that few people share may be somebody's address."""

import numpy as np

from wocbots.data.arrays import Ints
from wocbots.data.cells import Categories

FEWEST_IDS = 5  # that must share a name for a model to keep it


def shared_names(cells: Categories, ids: Ints) -> list[str]:
    """Return the names that enough ids have, the commonest first. A blank is "", and `ids` numbers each row's id."""
    names, codes = ("", *cells.names), cells.codes.astype(np.int64) + 1
    holders = np.bincount(np.unique(ids * len(names) + codes) % len(names))
    counts, shared = np.bincount(codes), np.flatnonzero(holders >= FEWEST_IDS)
    return [names[code] for code in sorted(shared, key=lambda code: (-counts[code], names[code]))]
