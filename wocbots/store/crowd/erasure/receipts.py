"""The receipt of each erasure, with the parties that have yet to confirm it. Ids are kept only as salted digests."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from wocbots.crowd.answers import Confirmation, ErasureReceipt
from wocbots.data.ids.digests import SALTED_BYTES, salted_digest
from wocbots.store.crowd.table import Table
from wocbots.store.sql import ALL
from wocbots.store.steady_clock import now


class Pending(NamedTuple):
    """An erasure that a party has yet to confirm."""

    number: int
    salt: bytes
    digests: list[bytes]


class Receipts(Table):
    def add(self, ids: Collection[str], salt: bytes, parties: Collection[str], by: str) -> int:
        digests = b"".join(sorted(salted_digest(salt, each) for each in ids))
        number = self._sql.insert_numbered("erasures", made_at=now(), made_by=by, salt=salt, digests=digests)
        self._sql.insert_many("erasure_parties", ("erasure", "party"), [(number, each) for each in parties])
        return number

    def set_removed(self, number: int, removed: str) -> None:
        query = "UPDATE erasures SET removed = :removed WHERE number = :number"
        self._sql.run(query, removed=removed, number=number)

    def find(self, row: str = "", after: int = 0, most: int = ALL) -> list[ErasureReceipt]:
        """Return receipts after a number, oldest first: all, or those of one id."""
        parties = defaultdict(list)
        query = (
            "SELECT erasure, party, confirmed_at FROM erasure_parties WHERE erasure > :after ORDER BY party"
        )
        for number, party, confirmed_at in self._sql.rows(query, after=after):
            parties[number].append(Confirmation(party, confirmed_at or ""))
        query = """SELECT number, made_at, made_by, removed, salt, digests FROM erasures
            WHERE number > :after ORDER BY number"""
        return [
            ErasureReceipt(
                number, at, by, len(digests) // SALTED_BYTES, removed or "", tuple(parties[number])
            )
            for number, at, by, removed, salt, digests in self._sql.rows(query, after=after)
            if not row or salted_digest(salt, row) in _split(digests)
        ][:most]

    def awaited(self) -> dict[str, int]:
        """Return how many erasures each party has yet to confirm."""
        query = "SELECT party, count(*) FROM erasure_parties WHERE confirmed_at IS NULL GROUP BY party ORDER BY party"
        return dict(self._sql.rows(query))

    def pending(self, party: str) -> list[Pending]:
        query = """SELECT number, salt, digests FROM erasures JOIN erasure_parties ON erasure = number
            WHERE party = :party AND confirmed_at IS NULL ORDER BY number"""
        return [
            Pending(number, salt, _split(each)) for number, salt, each in self._sql.rows(query, party=party)
        ]

    def confirm(self, party: str, numbers: Sequence[int]) -> None:
        query = """UPDATE erasure_parties SET confirmed_at = :now
            WHERE party = :party AND confirmed_at IS NULL AND erasure IN :numbers"""
        self._sql.run(query, now=now(), party=party, numbers=numbers)


def _split(digests: bytes) -> list[bytes]:
    return [digests[start : start + SALTED_BYTES] for start in range(0, len(digests), SALTED_BYTES)]
