"""The encoder for a column of any kind. Dates and times get the cycles that their labels follow."""

import numpy as np

from wocbots.data.arrays import Bools, Floats
from wocbots.data.cells import Categories, Cells
from wocbots.data.columns.column import Kind
from wocbots.data.columns.cycles import DAYS_OF, Cycle, phase
from wocbots.data.columns.encoding import CycleEncoder, Encoder, NumberEncoder, TimeEncoder
from wocbots.learners.encoders import fit_encoder

CYCLES: dict[Kind, tuple[Cycle, ...]] = {"date": ("day", "week", "month", "year"), "time": ("day", "week")}
FEWEST_TURNS = 1.5  # in a single one, a trend would pass for a cycle and be expected to start over.


def fit_column_encoder(
    kind: Kind, cells: Cells, labels: Bools, with_labels: bool, weights: Floats
) -> Encoder:
    encoder = fit_encoder(cells, labels, with_labels, weights)
    if kind not in CYCLES or isinstance(cells, Categories) or not isinstance(encoder, NumberEncoder):
        return encoder
    knots = encoder.rank.knots
    span = np.ptp(knots[1:-1] if len(knots) > 3 else knots)  # the ends may be stand-ins, such as 9999-12-31
    covered = [cycle for cycle in CYCLES[kind] if span >= FEWEST_TURNS * DAYS_OF[cycle]]
    cycles = [CycleEncoder(cycle, _edges(phase(cells, cycle), labels, weights)) for cycle in covered]
    followed = tuple(each for each in cycles if len(each.edges))
    return TimeEncoder(encoder, followed) if followed else encoder


def _edges(phases: Floats, labels: Bools, weights: Floats) -> Floats:
    """Where the labels' rate changes within the cycle. Noise rarely earns an edge."""
    encoder = fit_encoder(phases, labels, True, weights)
    assert isinstance(encoder, NumberEncoder)
    return encoder.edges
