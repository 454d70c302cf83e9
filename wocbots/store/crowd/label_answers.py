"""The privacy ledger's records: every set of noisy sums that a party was given, and the rows that it was about."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from io import BytesIO

import numpy as np

from wocbots.crowd.answers import LabelBudget, PartyBudget
from wocbots.data.ids.digests import digests
from wocbots.privacy.budget import DELTA, epsilon_of
from wocbots.privacy.ledger import YEAR, Cohort, Entry, Ledger
from wocbots.store.crowd.table import Table

_ARRAYS = "ids", "persons", "rows", "weights", "labels"
_FACTS = "is_last_pass", "left_out", "group_column", "epsilon"
_latest_budget: dict[object, LabelBudget] = {}  # since `status` is asked often, and adding up reads every row


class LabelAnswers(Table):
    def entries(self) -> list[Entry]:
        """Return every entry, oldest first."""
        cohorts = {each.key: each for each in map(self._cohort, self.cohort_keys())}
        names = self._sql.columns_of("label_answers")
        rows = [dict(zip(names, row, strict=True)) for row in self._sql.whole("label_answers")]
        rows.sort(key=lambda row: row["time"])
        for row in rows:
            row["cohort"], row["answers"] = cohorts[row["cohort"]], np.frombuffer(row["answers"], "<i8")
            row["columns"] = tuple(json.loads(row["columns"]))
        return [Entry(**row) for row in rows]

    def add(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if not self._sql.row("SELECT 1 FROM cohorts WHERE key = :key", key=entry.cohort.key):
                self._put(entry.cohort)
            packed = {
                "cohort": entry.cohort.key,
                "answers": entry.answers.astype("<i8").tobytes(),
                "columns": json.dumps(entry.columns),
            }
            self._sql.insert("label_answers", **vars(entry) | packed)

    def count(self) -> int:
        return self._sql.value("SELECT count(*) FROM label_answers")

    def spent_since(self, count: int) -> float:
        """Return the epsilon that the worst-off person lost by the entries that were added after so many."""
        if not (keys := set(self._sql.column("SELECT key FROM label_answers ORDER BY rowid")[count:])):
            return 0.0
        ledger = Ledger(self.entries())
        return epsilon_of(ledger.worst(each for each in ledger.entries if each.key in keys))

    def spent(self, now: float) -> LabelBudget | None:
        """Return what was spent over all trainings, finished or not."""
        state = frozenset(self._sql.rows("SELECT key, rho, time > :then FROM label_answers", then=now - YEAR))
        if not state:
            return None
        if (budget := _latest_budget.get(state)) is None:
            budget = _budget(Ledger(self.entries()), now)
            _latest_budget.clear()
            _latest_budget[state] = budget
        return budget

    def cohort_keys(self) -> list[str]:
        return self._sql.column("SELECT key FROM cohorts")

    def forget(self, cohort_key: str, ids: Collection[str]) -> None:
        """Erase these ids' labels and times. Digests of each id and its group stay, to keep their total."""
        cohort = self._cohort(cohort_key)
        if (gone := np.isin(cohort.ids, digests(ids))).any():
            self._put(replace(cohort, rows=cohort.rows * ~gone, labels=cohort.labels * ~gone))

    def _cohort(self, key: str) -> Cohort:
        query = f"SELECT arrays, {', '.join(_FACTS)} FROM cohorts WHERE key = :key"
        packed, is_last_pass, *rest = self._sql.row(query, key=key)
        arrays = np.load(BytesIO(packed), allow_pickle=False)
        ids, persons, rows, weights, labels = (arrays[name] for name in _ARRAYS)
        return Cohort(key, ids, persons, rows, weights.astype(np.int64), labels, bool(is_last_pass), *rest)

    def _put(self, cohort: Cohort) -> None:
        arrays = {name: getattr(cohort, name) for name in _ARRAYS}
        arrays["weights"] = cohort.weights.astype(np.int8)
        np.savez(packed := BytesIO(), **arrays)
        facts = {name: getattr(cohort, name) for name in _FACTS}
        self._sql.put("cohorts", key=cohort.key, arrays=packed.getvalue(), **facts)


def _budget(ledger: Ledger, now: float) -> LabelBudget:
    parties = []
    for party in sorted({each.party for each in ledger.entries if each.party}):
        own = [each for each in ledger.entries if each.party in (party, "")]
        sums, bits = sum(len(each.answers) for each in own), sum(each.bits for each in own)
        parties.append(PartyBudget(party, sums, epsilon_of(ledger.worst(own)), bits))
    totals = ledger.totals(ledger.entries)
    return LabelBudget(
        epsilon_of(float(totals.max())),
        DELTA,
        tuple(parties),
        year_epsilon=epsilon_of(ledger.worst(ledger.within_a_year(now))),
        people=int(np.count_nonzero(totals)),
        left_out=ledger.entries[-1].cohort.left_out,
    )
