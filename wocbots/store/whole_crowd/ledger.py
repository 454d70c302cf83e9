"""The privacy ledger of all questions, and what it says that people have lost."""

from collections.abc import Sequence

from wocbots.crowd.answers import LabelBudget
from wocbots.privacy.ledger import Entry
from wocbots.store.access.interface import Access


class StoredLedger:
    def __init__(self, access: Access) -> None:
        self._access = access

    async def budget(self, now: float) -> LabelBudget | None:
        return await self._access.read(lambda file: file.label_answers.spent(now))

    async def entries(self) -> list[Entry]:
        """Return the privacy ledger's entries for every question, oldest first."""
        return await self._access.read(lambda file: file.label_answers.entries())

    async def length(self) -> int:
        return await self._access.read(lambda file: file.label_answers.count())

    async def spent_since(self, length: int) -> float:
        """Return the epsilon that the worst-off person has lost since the ledger had this length."""
        return await self._access.read(lambda file: file.label_answers.spent_since(length))

    async def add(self, entries: Sequence[Entry]) -> None:
        await self._access.write(lambda file: file.label_answers.add(entries))
