"""An agent's columns as the inputs of its tables, and cutting those into bins."""

from collections.abc import Sequence

import numpy as np

from wocbots.crowd.agent import Model
from wocbots.crowd.models.additive import Axis
from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Cells, Table
from wocbots.data.columns.column import Column
from wocbots.data.columns.constraints import DIRECTIONS, Constraints
from wocbots.data.columns.distribution import distribution_of
from wocbots.data.columns.encoding import PlaceEncoder
from wocbots.learners.additive.bins import FINE, Basis, fit_bins, named_axis, ordered_axis

CYCLE = 0.3  # how much a cycle of a date or a time is expected to matter, beside the column itself

Side = tuple[int, int]  # an input's place, and the most bins to cut it into
NOTHING: Side = 0, 1


class Inputs:
    """Each column is an input, and so is each cycle of a date or a time. `ids` numbers each row's id."""

    def __init__(self, columns: Sequence[Column], table: Table, ids: Ints, constraints: Constraints) -> None:
        self.named: dict[str, Cells] = {}  # each input, before it was put in bins
        self.names: list[tuple[str, ...] | None] = []  # of each input that is a category
        self.directions: dict[int, int] = {}  # of the monotonic inputs, by place
        self.stakes: list[float] = []  # how much each input is expected to matter
        encoders, encoded = {}, []
        for column in columns:
            cells, direction = table[column.name], DIRECTIONS.get(constraints.get(column.name, ""))
            if direction:
                self.directions[len(self.named)] = direction
            # A monotonic date has no cycles.
            encoder = encoders[column.name] = fit_bins(cells, "number" if direction else column.kind, ids)
            encoded.append(values := encoder.encode(cells))
            if isinstance(encoder, PlaceEncoder):
                self._add(column.name, cells, encoder.common, 1)
                continue
            self._add(column.name, cells, None, 1)
            for cycle, phases in zip(encoder.cycles, values[1:], strict=True):
                self._add(f"{column.name}\n{cycle}", np.where(phases < 0, np.nan, phases), None, CYCLE)
        self.values = np.vstack(encoded)  # (inputs, rows), as the model reads them
        self._cuts: dict[
            Side, tuple[Axis, Basis]
        ] = {}  # of its own inputs, which are the same at every stage
        middles = np.median(self.values, axis=1).round()
        self.blank_model = Model(
            tuple(columns),
            encoders,
            needs_every_cell=False,
            first=None,
            typical=np.where([each is None for each in self.names], middles, 0),
            constraints=constraints,
            distributions={name: distribution_of(table[name], each) for name, each in encoders.items()},
        )

    def __len__(self) -> int:
        return len(self.values)

    def cut(self, side: Side, values: Floats) -> tuple[Axis, Basis]:
        """Cut one of the `values` (inputs, rows) into bins. Those after the agent's own are opinions that it hears."""
        place, most = side
        if side == NOTHING:
            constant = Basis(np.zeros(values.shape[1], np.uint8), np.ones((1, 1)), np.ones(1))
            return Axis(0, np.zeros(0, np.float32)), constant
        if place >= len(self):
            return ordered_axis(place, values[place], most)
        if side not in self._cuts:
            self._cuts[side] = (
                ordered_axis(place, values[place], min(most, FINE + 1), blank=-1)
                if self.names[place] is None
                else named_axis(place, values[place], most)
            )
        return self._cuts[side]

    def _add(self, name: str, cells: Cells, names: tuple[str, ...] | None, stake: float) -> None:
        self.named[name] = cells
        self.names.append(names)
        self.stakes.append(stake)
