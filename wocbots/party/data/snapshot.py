"""One copy of a party's table, parsed and ready to be looked up."""

import logging
from collections.abc import Collection, KeysView, Sequence
from dataclasses import replace
from uuid import uuid4

import numpy as np
import pandas as pd

from wocbots.crowd.agent import Agent, columns_of
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Cells, Table, with_blank
from wocbots.data.columns.column import Column
from wocbots.data.columns.days import now
from wocbots.data.columns.inference import choose_columns, stated_kinds
from wocbots.data.columns.parsing import parse_column
from wocbots.data.headers import find_column
from wocbots.data.ids.near_misses import near_misses
from wocbots.errors import InputError
from wocbots.logs import with_progress
from wocbots.party.data.late_dates import tells_the_future
from wocbots.party.data.row_index import DatedRowIndex, Dating, index_rows

log = logging.getLogger(__name__)

FILLED_LATER = (
    "Its dates seem to be filled in after their rows' times, so a model would learn from the future. "
    "If they are known when a row is written, start the node with --kind COLUMN=date."
)


class Snapshot:
    """The table as it was at one moment. Its rows never change, and no other copy has its `copy_id`."""

    def __init__(self, frame: pd.DataFrame, id_column: str, dating: Dating | None = None) -> None:
        self.index = index_rows(frame, id_column, dating)
        self.copy_id = uuid4().hex
        self.frame = frame
        self.id_column = find_column(frame, id_column)
        self.dating = dating and replace(dating, column=find_column(frame, dating.column))
        self.columns: dict[str, Column] = {}  # as a new training would read them, if rows have no dates
        self.cells: dict[Column, Cells] = {}  # each ends in a blank, which row -1 takes
        self.trained: frozenset[Column] = frozenset()  # as models read them, and so must the next copy
        self.retired: frozenset[Column] = frozenset()  # whose cells come from an earlier copy

    @property
    def ids(self) -> KeysView[str]:
        """Return each id once, in the table's order. With dated rows, one may have no row for a given time."""
        return self.index.numbers.keys()

    @property
    def key_columns(self) -> list[str]:
        """Return the headers that find a row, which no agent reads."""
        return [self.id_column, *([self.dating.column] if self.dating else [])]

    def own_among(self, ids: Sequence[str]) -> list[str]:
        """Return the ids that the table holds, even with no row for the time asked."""
        return [each for each in ids if each in self.index.numbers]

    def prepare(self, names: Sequence[str], trained: Collection[Column]) -> None:
        """Parse these columns afresh, and as trained models read them. Any fault in the cells shows now."""
        self.read_as(trained)
        if self.dating:  # and so each training finds its own way to read them
            return
        dates = {each.name for each in self.columns.values() if each.kind == "date"}
        are_known = self.columns.keys() == set(names) and dates >= self._trained_dates()  # from planning
        if not are_known:
            self.columns = self._infer(self.frame, names)
        self._parse(self.columns.values())

    def read_as(self, columns: Collection[Column]) -> None:
        """Parse the columns as a model reads them."""
        if new := set(columns) - self.retired - self.trained:
            self._parse(new)
            self.trained = self.trained.union(new)

    def look_up(
        self, ids: Sequence[str], columns: Sequence[Column], times: Floats | None = None
    ) -> tuple[Table, Bools]:
        """Return the rows with these ids, blank where there is none, and which of the ids are held.

        `times` are days since 1970, one for each id, and None means now. Where rows are dated, an id's latest
        row at or before its time answers, unless that is older than the greatest age allowed.
        """
        places = self.index.places(ids, times)
        return self.cells_at(places, columns), places >= 0

    def cells_at(self, places: Ints, columns: Sequence[Column]) -> Table:
        """Return these rows of the table, with blanks for -1."""
        return {column.name: self.cells[column].take(places) for column in columns}

    def columns_to_learn(
        self, ids: Sequence[str], agents: Sequence[Agent], times: Floats | None = None
    ) -> tuple[list[Agent], list[Column]]:
        """Return the agents, less any column of no use to a training on these ids, and how to read the rest.

        Where rows are dated, only the rows that answer decide both, so that later ones can't shape a model.
        Dates that were filled in after the times asked are left out too.
        """
        if not self.dating:
            self.read_as(chosen := [self.columns[name] for name in columns_of(agents)])
            return list(agents), chosen
        places = self.index.places(ids, times)
        # With a row for each month, an account number would not look like an id.
        one_each = {each: place for each, place in zip(ids, places.tolist(), strict=True) if place >= 0}
        try:
            _, left_out = choose_columns(self.frame.iloc[list(one_each.values())], columns_of(agents))
            agents = [_without(agent, left_out) for agent in agents]
            columns = self._infer(self.frame.iloc[np.unique(places[places >= 0])], columns_of(agents))
            self._parse(columns.values())
        except InputError as error:
            log.error("can't train", extra={"reason": str(error)})
            raise InputError(
                "Its table has cells unlike those of the rows to learn from; see its log."
            ) from None
        late = self._late_dates(columns.values(), places, now() if times is None else times)
        if any(late.issuperset(agent.columns) for agent in agents):
            raise InputError(
                "An agent of it reads only dates that are filled in after their rows' times; see its log."
            )
        self.read_as(chosen := [each for each in columns.values() if each.name not in late])
        return [_without(agent, late) for agent in agents], chosen

    def near_misses(self, ids: Sequence[str]) -> int:
        return near_misses(self.ids, ids)

    def _late_dates(self, columns: Collection[Column], places: Ints, asked: Floats | float) -> set[str]:
        """Return the names of the columns that tell of the future, but for any whose kind the owner has stated."""
        assert isinstance(self.index, DatedRowIndex)
        stated = stated_kinds(self.frame)
        rows, times = places[places >= 0], np.broadcast_to(asked, places.shape)[places >= 0]
        late = set()
        for column in (each for each in columns if each.name not in stated):
            if tells_the_future(column, self.cells[column][:-1], self.index.times, rows, times):
                late.add(column.name)
                log.warning("column left out", extra={"column": column.name, "reason": FILLED_LATER})
        return late

    def _parse(self, columns: Collection[Column]) -> None:
        beside = {*columns, *self.trained}
        for column in with_progress("parsing columns", set(columns) - self.cells.keys()):
            self.cells[column] = with_blank(parse_column(self.frame, column, beside))

    def _infer(self, rows: pd.DataFrame, names: Sequence[str]) -> dict[str, Column]:
        """Work out how to read each column. Dates stay dates in a copy that has Excel's numbers for them."""
        columns, _ = choose_columns(rows, names, keep_all=True, dates=self._trained_dates())
        return {name: replace(column, name=name) for name, column in zip(names, columns, strict=True)}

    def _trained_dates(self) -> set[str]:
        return {each.name for each in self.trained if each.kind == "date"}


def _without(agent: Agent, useless: Collection[str]) -> Agent:
    return replace(
        agent, columns=tuple(name for name in agent.columns if name not in useless) or agent.columns
    )
