"""Erasing what a party keeps of some people on the aggregator's behalf. Its own table stays as it is."""

import asyncio
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from threading import Lock

import numpy as np
import pandas as pd

from wocbots.calls.matching import TagList
from wocbots.cores import small_requests
from wocbots.crowd.erased_names import MayStay
from wocbots.data.arrays import Bools
from wocbots.data.cells import Categories, Cells
from wocbots.data.columns.categories import parse_categories
from wocbots.data.columns.column import Column
from wocbots.data.headers import match_column
from wocbots.data.ids.canonical import read_ids
from wocbots.data.ids.digests import digests, salted_digest
from wocbots.party.asked_log import AskedLog
from wocbots.party.data.file import PartyFile
from wocbots.party.data.last_good_copy import LastGoodCopy
from wocbots.party.data.refresh_checks import without_names
from wocbots.party.models import PartyModels
from wocbots.party.probes import ProbeCount
from wocbots.party.tagging import Tagger
from wocbots.store.party.store import Erased, PartyStore

log = logging.getLogger(__name__)

IDS_A_PIECE = 2500  # which take 5 ms to hash


def erase(
    store: PartyStore,
    ids: Collection[str],
    frame: pd.DataFrame,
    row_ids: Sequence[str],
    parsed: Mapping[Column, Cells],
) -> tuple[Erased, MayStay]:
    """Erase ids from the state, and from its models every name that nobody else in the table has.

    Those of earlier erasures don't count either, since a household's members may be erased one by one. A column that
    the table lacks keeps its names. `parsed` has the columns that were read already, each with a blank row at its end.
    """
    rows = digests(row_ids)
    gone = np.isin(rows, np.array([*store.forgotten(), *digests(ids)], np.int64))
    may_stay = _names_of_others(gone, frame, parsed)
    return store.forget(ids, may_stay, np.unique(rows[gone]).tolist()), may_stay


def _names_of_others(gone: Bools, frame: pd.DataFrame, parsed: Mapping[Column, Cells]) -> MayStay:
    @cache
    def names_left(column: Column) -> set[str] | None:
        cells = parsed.get(column)
        if cells is None and (header := match_column(frame, column.name)) and frame[header].notna().any():
            cells = parse_categories(frame[header], column)
        if not isinstance(cells, Categories):
            return None
        return {cells.names[code] for code in np.unique(cells.codes[: len(gone)][~gone]) if code >= 0}

    def may_stay(column: Column, name: str) -> bool:
        return (names := names_left(column)) is None or name in names

    return may_stay


def erase_at_rest(store: PartyStore, copy: LastGoodCopy, ids: Collection[str]) -> tuple[Erased, list[str]]:
    """Erase ids with no node's help, taking the last good copy for the table. Also return the ids that it holds."""
    origin, reference, trainings = copy.read_origin()
    if not origin:
        return store.forget(ids, lambda column, name: True, store.forgotten()), []
    frame, retired = copy.read_cells()
    erased, may_stay = erase(store, ids, frame, row_ids := read_ids(frame, origin.keys[0]), retired)
    rest = (
        without_names(reference, may_stay),
        {key: without_names(each, may_stay) for key, each in trainings.items()},
    )
    if rest != (reference, trainings):
        copy.write(frame, origin, *rest, retired)
    return erased, sorted(set(ids).intersection(row_ids))


class Eraser:
    """Answers the `ErasureCalls`. `mark` is the store's erasure mark from before the models were read."""

    def __init__(
        self,
        file: PartyFile,
        store: PartyStore,
        models: PartyModels,
        asked: AskedLog,
        probes: ProbeCount,
        tagger: Tagger,
        mark: bytes | None,
    ) -> None:
        self._file, self._store, self._models, self._asked, self._tagger = file, store, models, asked, tagger
        self._probes, self._mark, self._lock = probes, mark, Lock()

    def follow(self) -> None:
        """Erase from memory the names that another node of the party, or its owner, has erased from the state."""
        with self._lock:
            if (mark := self._store.erasure_mark()) == self._mark:
                return
            snapshot = self._file.current()
            rows = digests(read_ids(snapshot.frame, snapshot.id_column))
            gone = np.isin(rows, np.array(self._store.forgotten(), np.int64))
            self._erase_from_memory(_names_of_others(gone, snapshot.frame, snapshot.cells), mark)

    async def list_kept(self, salt: bytes) -> TagList:
        return await asyncio.to_thread(
            lambda: self._tagger.list_tags_of([digest.hex() for _, digest in self._ids_kept(salt)])
        )

    async def forget(self, salt: bytes, digests: Sequence[bytes]) -> None:
        erased = await asyncio.to_thread(self._forget, salt, set(digests))
        log.info("ids forgotten", extra=erased._asdict())

    def _ids_kept(self, salt: bytes) -> Iterator[tuple[str, bytes]]:
        """Yield each id of the table and of the state, with its digest."""
        self._asked.flush()
        self._probes.share()
        for number, each in enumerate(self._store.ids_kept().union(self._file.current().ids), 1):
            if number % IDS_A_PIECE == 0:
                small_requests.give_way()
            yield each, salted_digest(salt, each)

    def _forget(self, salt: bytes, wanted: set[bytes]) -> Erased:
        """Erase names even if no id is found, since a person may have left the table and the log, and not a model."""
        ids = [each for each, digest in self._ids_kept(salt) if digest in wanted] if wanted else []
        snapshot = self._file.current()
        row_ids = read_ids(snapshot.frame, snapshot.id_column)
        with self._lock:
            erased, may_stay = erase(self._store, ids, snapshot.frame, row_ids, snapshot.cells)
            self._erase_from_memory(may_stay, self._store.erasure_mark())
        return erased

    def _erase_from_memory(self, may_stay: MayStay, mark: bytes | None) -> None:
        self._mark = mark
        self._models.erase_names(may_stay)
        self._file.guard.erase_names(may_stay)
