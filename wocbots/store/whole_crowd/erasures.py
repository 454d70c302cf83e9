"""Erasing people and old models, and the receipts that the parties confirm."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from wocbots.crowd.answers import ErasureReceipt, Forgotten
from wocbots.data.arrays import Bools
from wocbots.errors import counted
from wocbots.store.access.interface import Access
from wocbots.store.crowd.erasure.receipts import Pending
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.location import Location
from wocbots.store.operations import forgetting
from wocbots.store.sql import ALL


class StoredErasures:
    """An operation that must not overlap a change takes its own turn, so call none within `Store.changing`."""

    def __init__(self, access: Access, location: Location) -> None:
        self._access, self._location = access, location

    async def forget(
        self,
        ids: Collection[str],
        by: str = "",
        parties: Collection[str] = (),
        names: Mapping[str, Sequence[str]] | None = None,
    ) -> Forgotten:
        """Erase the ids, and open a receipt for the parties to confirm. It may be cut short, and run again.

        The receipt lists the parties that may know the ids, and `parties` too. `names` are cells that only these
        people had, by column, which go from the stored models.
        """
        async with self._access.lock("copy"), self._access.turn():  # since a copy holds every id
            asked = await self._access.read(partial(forgetting.parties_asked, ids=ids)) | {*parties}
            begin = partial(forgetting.begin_erasure, ids=ids, names=names or {}, parties=asked, by=by)
            number = await self._access.write(begin, changes_crowd=bool(names))
            forgotten = await forgetting.erase_for_good(self._access, self._location, ids)
            await self._access.write(lambda file: file.receipts.set_removed(number, forgotten.summary))
        return replace(forgotten, receipt=(await self.receipts(after=number - 1, most=1))[0])

    async def not_forgotten(self, ids: Sequence[str]) -> tuple[Bools, list[str]]:
        """Return which of the rows a training may learn from, and a note if that is not all of them."""

        def find(file: CrowdFile) -> tuple[Bools, int]:
            gone = file.forgotten_ids.among(ids)
            return np.array([each not in gone for each in ids], bool), len(gone)

        kept, gone = await self._access.read(find)
        note = f"Left out the rows of {counted(gone, 'forgotten id')}. Delete them from your table too."
        return kept, [note] if gone else []

    async def receipts(self, row: str = "", after: int = 0, most: int = ALL) -> list[ErasureReceipt]:
        """Return the receipts after a number, oldest first: all, or those of one id."""
        return await self._access.read(lambda file: file.receipts.find(row, after, most))

    async def awaited(self) -> dict[str, int]:
        """Return how many erasures each party has yet to confirm."""
        return await self._access.read(lambda file: file.receipts.awaited())

    async def is_busy(self) -> bool:
        """Return whether the crowd is being erased from or copied, either of which is heavy work."""
        return await self._access.is_locked("copy")

    async def pending(self, party: str) -> list[Pending]:
        return await self._access.read(lambda file: file.receipts.pending(party))

    async def confirm(self, party: str, numbers: Sequence[int]) -> None:
        await self._access.write(lambda file: file.receipts.confirm(party, numbers))

    async def delete_old_models(self, keep: int) -> int:
        """Delete the models of old releases, from the file's bytes too, and count their versions."""
        async with self._access.lock("copy"), self._access.turn():
            count = await self._access.write(lambda file: file.delete_old_models(keep))
            await forgetting.clear_deleted(self._access, self._location, None)
        return count
