"""An agent as everyone knows it, and the model that only its owner holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from operator import and_, or_
from typing import Protocol

import numpy as np

from wocbots.crowd.arena.policies import Policies, PolicyRunner
from wocbots.crowd.models.additive import Effects
from wocbots.crowd.models.network import Network, Shape
from wocbots.data.arrays import Bools, Floats
from wocbots.data.cells import Categories, Table, blanks
from wocbots.data.columns.column import Column
from wocbots.data.columns.constraints import DIRECTIONS, PROTECTED, Constraints, on_columns
from wocbots.data.columns.distribution import Distribution
from wocbots.data.columns.encoding import CategoryEncoder, Encoder
from wocbots.data.workspace import working_array
from wocbots.errors import InputError

# Networks get a multiple of this many rows. BLAS sums a ragged edge in another order, and float32 would show it.
TILE = 32


@dataclass(frozen=True)
class Agent:
    name: str
    columns: tuple[str, ...]
    party: str = ""  # set if the agent looks rows up by id in its party's own file
    policies: Policies = field(default_factory=Policies)
    shape: Shape = field(default_factory=Shape)
    solitary: bool = False  # gives first opinions only: it neither walks, meets nor thinks again
    version: str = ""  # of its model; agents trained together share one
    in_aggregator: bool = False  # its node runs inside the aggregator, as that of the `--own` columns does
    # The constraints on its columns, and the columns that are kept from it.
    constraints: Constraints = field(default_factory=dict, hash=False)

    @property
    def directions(self) -> dict[str, int]:
        """Return 1 for each column along which its first opinion never falls, and -1 where it never rises."""
        rules = self.constraints
        return {name: DIRECTIONS[rules[name]] for name in self.columns if rules.get(name) in DIRECTIONS}

    def under(self, constraints: Constraints) -> "Agent":
        """Return the agent with these constraints in place of its own, and without the columns that they protect."""
        own = on_columns(constraints, self.columns)
        protected = {name: rule for name, rule in constraints.items() if rule == PROTECTED and self.party}
        columns = tuple(name for name in self.columns if own.get(name) != PROTECTED)
        return replace(self, columns=columns, constraints=protected | own)

    @property
    def walks(self) -> bool:
        """Return whether it takes the walk. An agent that doesn't may be heard by anyone, unmet."""
        return not (self.solitary or self.in_aggregator)

    @property
    def is_served_from_file(self) -> bool:
        """Return whether its node is started on a crowd file, as for the agents of `wocbots fit`."""
        return not (self.party or self.in_aggregator)

    @property
    def behaviour(self) -> PolicyRunner:
        return PolicyRunner(self.name, self.policies)


def columns_of(agents: Iterable[Agent]) -> list[str]:
    """Return every column that these agents read, once each."""
    return list(dict.fromkeys(name for agent in agents for name in agent.columns))


class ExternalModel(Protocol):
    """A model from elsewhere that gives an agent's first opinion in place of its network."""

    def by_fold(self, table: Table, inputs: Floats) -> Floats:
        """Return log-odds (folds, rows), from the cells or from their encoding (rows, inputs)."""


@dataclass(frozen=True)
class Model:
    columns: tuple[Column, ...]
    encoders: Mapping[str, Encoder]
    needs_every_cell: bool  # under paper rules one blank makes the agent sit a row out; otherwise only all do
    first: Network | Effects | None  # None if an external model gives the first opinion
    typical: Floats  # the mean of each of its own inputs in training
    constraints: Constraints  # under which it was trained
    distributions: Mapping[str, Distribution]  # of its columns in training
    thoughts: tuple[Network | Effects, ...] = ()  # which training adds one by one
    task: str = "binary"  # which says what its scores mean

    @cached_property
    def own_width(self) -> int:
        """How many inputs its columns make. What it hears follows them, with the pooled opinion first."""
        return sum(each.width for each in self.encoders.values())

    @cached_property
    def first_opinions_heard(self) -> range | None:
        """The places of the single first opinions in what its last thought hears, if it reads no more than those.

        Tables that learned from sums read neither the pooled opinion nor any second thought.
        """
        if len(self.thoughts) != 2 or not isinstance(last := self.thoughts[1], Effects):
            return None
        firsts = range(len(np.atleast_2d(last.values)), self.thoughts[0].width - self.own_width)
        read = (axis.input - self.own_width for axis in last.axes)
        return firsts if all(place < 0 or place in firsts for place in read) else None


class Reading:
    """A model's view of one batch of rows. Opinions are float32, as they are sent and stored."""

    def __init__(
        self, model: Model, table: Table, encoded: dict[tuple[str, str], Floats], version: str
    ) -> None:
        """Encode the rows. `encoded` holds inputs by version and column, for agents trained together to share."""
        self.model = model
        self._table = table
        self._external: ExternalModel | None = None
        self._abstains = abstains({name: table[name] for name in model.encoders}, model.needs_every_cell)
        self._own, self._rows = model.own_width, len(self._abstains)
        self._any_abstains = bool(np.count_nonzero(self._abstains))
        width = max((each.width for each in model.thoughts), default=self._own)
        self._inputs = working_array((width, -(-self._rows // TILE) * TILE), np.float32)
        self._inputs[:, self._rows :] = 0
        self._encode(encoded, version)

    def first_opinion(self, external: ExternalModel | None = None) -> Floats:
        self._external = external
        return self._opinion(self._log_odds(0, self._inputs))

    def shape_heard(self, stage: int) -> tuple[int, int]:
        if not 1 <= stage <= len(self.model.thoughts):
            raise InputError(f"The model has no second thought {stage}.")
        return self.model.thoughts[stage - 1].width - self._own, self._rows

    def second_thought(self, stage: int, heard: Floats, start: int = 0) -> Floats:
        """Return a correction to the pooled log-odds, from these columns and what was heard (inputs, rows).

        If the model reads only some of what could be heard, that part may be given alone, with its `start`.
        """
        self._inputs[self._own + start : self._own + start + len(heard), : self._rows] = heard
        return self._opinion(self._log_odds(stage, self._inputs))

    def pushes(self, stage: int) -> Floats:
        """Return how far each column moved the opinion just given (columns, rows), against a typical cell."""
        inputs, given = self._inputs.copy(), self._log_odds(stage, self._inputs)
        pushes = []
        for start, end in pairwise(
            accumulate((each.width for each in self.model.encoders.values()), initial=0)
        ):
            inputs[start:end] = self.model.typical[start:end, None]
            pushes.append(given - self._log_odds(stage, inputs))
            inputs[start:end] = self._inputs[start:end]
        return np.where(self._abstains, 0, pushes)

    @property
    def rows(self) -> int:
        return self._rows

    def unseen(self) -> dict[str, Bools]:
        """Return, for each category column, which cells hold a name that training never met."""
        found = {
            name: encoder.unseen(cells)
            for name, encoder in self.model.encoders.items()
            if isinstance(encoder, CategoryEncoder) and isinstance(cells := self._table[name], Categories)
        }
        return {name: rows for name, rows in found.items() if rows is not None}

    def _encode(self, encoded: dict[tuple[str, str], Floats], version: str) -> None:
        """Encode straight into the networks' inputs, since a copy costs about as much as the encoding."""
        unfilled = self._inputs[:, : self._rows]
        for name, encoder in self.model.encoders.items():
            inputs, unfilled = unfilled[: encoder.width], unfilled[encoder.width :]
            if (version, name) in encoded:
                inputs[:] = encoded[version, name]
            else:
                encoder.encode_into(inputs, self._table[name])
                encoded[version, name] = inputs

    def _log_odds(self, stage: int, inputs: Floats) -> Floats:
        if not stage and self._external is not None:
            by_fold = self._external.by_fold(self._table, inputs[: self._own, : self._rows].T)
            mean: Floats = by_fold.mean(axis=0)
            return mean
        network = self.model.thoughts[stage - 1] if stage else self.model.first
        assert network is not None
        if isinstance(network, Effects):
            return network.log_odds(inputs[: network.width, : self._rows].T)
        return network.log_odds(inputs[: network.width].T)[..., : self._rows]

    def _opinion(self, log_odds: Floats) -> Floats:
        opinion = np.where(self._abstains, np.nan, log_odds) if self._any_abstains else log_odds
        return opinion.astype(np.float32)


def abstains(table: Table, needs_every_cell: bool) -> Bools:
    """Return the rows that an agent with these columns has no opinion on."""
    return reduce(or_ if needs_every_cell else and_, map(blanks, table.values()))
