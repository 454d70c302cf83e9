"""Every noisy answer about labels that a party was given, and its cost."""

import numpy as np

from wocbots.crowd.answers import LabelBudget, PartyBudget
from wocbots.data.arrays import Ints
from wocbots.privacy.budget import DELTA, epsilon_of
from wocbots.store.crowd.table import Table


class LabelAnswers(Table):
    def keep_first(self, key: bytes, party: str, rho: float, answers: Ints) -> tuple[Ints, bool]:
        """Return the first answers under this key, and whether they are the ones just given."""
        insert = "INSERT OR IGNORE INTO label_answers VALUES (?, ?, ?, ?)"
        added = self._connection.execute(insert, [key, party, rho, answers.astype("<i8").tobytes()]).rowcount
        kept = self._value("SELECT answers FROM label_answers WHERE key = ?", key)
        return np.frombuffer(kept, "<i8"), bool(added)

    def spent(self) -> LabelBudget | None:
        """Return the budget that was spent over all trainings, finished or not."""
        query = "SELECT party, sum(length(answers)) / 8, sum(rho) FROM label_answers GROUP BY party ORDER BY party"
        if not (found := self._connection.execute(query).fetchall()):
            return None
        parties = tuple(PartyBudget(party, sums, epsilon_of(rho)) for party, sums, rho in found)
        return LabelBudget(epsilon_of(sum(rho for *_, rho in found)), DELTA, parties)
