"""Random histories of a lender. Each person's loss is worked out afresh, from what the parties were really sent."""

from collections import Counter, defaultdict
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from pytest import approx

from benchmarks.privacy.hidden_labels import CLEAR
from tests.training.hidden.scripted_sums import briefed, split_of, sums_of
from wocbots.crowd.agent import Agent
from wocbots.data.ids.digests import digests
from wocbots.data.labels.sampling import read_sampling
from wocbots.errors import StateError
from wocbots.privacy.budget import rho_of
from wocbots.privacy.encrypted_sums import LONGEST
from wocbots.privacy.ledger import DAY, YEAR, Ledger
from wocbots.store.at_rest import writing
from wocbots.training.hidden_labels.holder_side import LabelHolder
from wocbots.training.hidden_labels.spending import Member, Spending, Terms

CEILING, ROUNDING = 8, 1 + 1e-6
QUESTIONS = "default", "churn"


class Sent(NamedTuple):
    """Sums with noise, and how far each id's labels moved them, in deviations of that noise."""

    time: float
    moves: Counter


class History:
    """Each event is a method. The ledger is kept in a real crowd file."""

    def __init__(self, seed, answers, seen):
        self.random, self.answers, self.seen = np.random.default_rng(seed), answers, seen
        self.now, self.loans, self.rows = 0.0, 0, pd.DataFrame()
        self.group, self.time = "customer", "month" if seed % 3 == 2 else None
        self.parties = {"bank": {"seal": "", "columns": ("income",)}}
        self.sent, self.noises = [], []
        self.column, self.members = "", defaultdict(set)  # the ids that each group was ever said to have
        self.lend(300)

    def lend(self, count=160):
        """Add new loans, some of them to earlier customers."""
        ids = np.arange(self.loans, self.loans + count)
        self.loans += count
        customers = self.random.integers(0, self.loans, count)
        new = pd.DataFrame({"id": ids.astype(str), "customer": customers, "home": customers // 2})
        new["month"] = ids // 20
        new[list(QUESTIONS)] = self.random.random((count, 2)) < 0.4
        self.rows = pd.concat([self.rows, new], ignore_index=True).sample(frac=1, random_state=self.random)

    def drop_old_rows(self):
        self.rows = self.rows.nlargest(max(len(self.rows) // 2, 250), "month")

    def correct(self):
        self.rows["default"] ^= self.random.random(len(self.rows)) < 0.12

    def relabel(self):
        self.rows["default"] = self.random.random(len(self.rows)) < 0.4

    def erase(self):
        """Forget some ids, which stay in the labels file half of the time."""
        gone = self.rows["id"][:20]
        for key in self.answers.cohort_keys():
            self.answers.forget(key, list(gone))
        self.rows = self.rows[20 * self.random.integers(2) :]

    def move_loans(self):
        moved = self.random.random(len(self.rows)) < 0.05
        self.rows.loc[moved, "customer"] = self.random.integers(0, self.loans, moved.sum())

    def regroup(self):
        self.group = self.random.choice([each for each in ("customer", "home", None) if each != self.group])

    def welcome_party(self):
        self.parties.setdefault("shop", {"seal": "", "columns": ("spend",)})

    def add_column(self):
        self.parties["bank"]["columns"] += (f"column {self.random.random()}",)

    def lose_seal(self):
        self.parties["bank"]["seal"] += "another"

    def wait(self):
        self.now += self.random.choice([30, 30, 200]) * DAY

    def train(self):
        question, epsilon = self.random.choice(QUESTIONS, p=[0.8, 0.2]), self.random.choice([2.0, 4, 4, 4, 8])
        ids, labels = self.rows["id"].to_numpy(object), self.rows[question].to_numpy()
        entries, sampling = self.answers.entries(), read_sampling(self.rows, self.group, self.time)
        split = split_of(list(ids), labels, sampling, [each for each in entries if each.question == question])
        names = list(self.parties)
        joining = names[-1:] if self.random.random() < 0.2 else names
        members = [self._member(name, rho_of(epsilon) / len(names)) for name in joining]
        terms = Terms(question, epsilon, CEILING, self.now, self.group or "")
        try:
            spending = Spending(entries, split, members, terms)
        except StateError:
            self.seen["refused"] += 1
            return
        self.column = self.group or self.column
        for name, each in zip(self.rows[self.group].tolist(), ids, strict=True) if self.group else ():
            self.members[self.group, name].add(each)
        before, self.labels = (
            len(self.sent),
            dict(zip(digests(ids).tolist(), zip(ids, labels, strict=True), strict=True)),
        )
        holder = LabelHolder(spending, CLEAR, self._noise, self._keep)
        fails_after = self.random.integers(1, 6) if self.random.random() < 0.25 else None
        for is_last_pass, member, stage, briefings in islice(briefed(holder, members), fails_after):
            briefing, own = briefings[member.name], member.rows
            self._answer(holder, member.name, stage, briefing, ids[own], labels[own])
            for each in () if is_last_pass else filter(None, [*briefing.earlier, briefing.offer]):
                assert not split.scored[own[each.rows]].any()
        self.seen.update(failed=bool(fails_after), left_out=spending.left_out > 0)
        self._check(self.sent[before:])

    def _member(self, name, rho):
        party, numbers = self.parties[name], self.rows["id"].astype(int).to_numpy()
        held = np.flatnonzero((numbers % 4 > 0) | (name == "bank"))
        return Member(
            name, party["seal"], [Agent(name, party["columns"], name)], held[numbers[held].argsort()], rho
        )

    def _answer(self, holder, name, stage, briefing, ids, labels):
        """Ask for one sum of each list of labels, and charge what the party's longest coefficients could get."""
        lists = [
            (each.rows, np.abs(CLEAR.decrypt(each.changes))) for each in briefing.earlier if each.changes
        ]
        self.seen["corrected"] += len(lists)
        if offer := briefing.offer:
            assert (CLEAR.decrypt(offer.labels) == offer.weights * labels[offer.rows]).all()
            lists.append((offer.rows, offer.weights))
        self.noises.clear()
        holder.answers(name, stage, {name: [sums_of([0], step=10**6) for _ in lists]})
        for (rows, weights), (_, deviation) in zip(lists, self.noises, strict=True):
            self._charge(ids[rows], weights * LONGEST / deviation)

    def _noise(self, sums, deviation):
        self.noises.append((sums, deviation))
        return sums

    def _keep(self, entries):
        """Store the entries. A party is not told a count's weights, so check that those stored give that count."""
        self.answers.add(entries)
        for cohort in (each.cohort for each in entries if each.party and not each.agent):
            ids, labels = zip(*(self.labels[each] for each in cohort.ids.tolist()), strict=True)
            (count,), deviation = self.noises[-1]
            assert count == cohort.weights @ labels
            self._charge(ids, cohort.weights / deviation)

    def _charge(self, ids, moves):
        self.sent.append(Sent(self.now, Counter(dict(zip(ids, moves, strict=True)))))

    def _check(self, latest):
        persons = [own for (column, _), own in self.members.items() if column == self.column]
        grouped = set().union(*self.members.values())
        persons += [{each} for each in {name for sums in self.sent for name in sums.moves} - grouped]
        ledger = Ledger(self.answers.entries())
        ids = list(set().union(*persons))
        place_of = dict(zip(ids, ledger.person_of(digests(ids)).tolist(), strict=True))
        places = [{place_of[each] for each in own} for own in persons]
        assert all(len(each) == 1 for each in places)
        places, this_year = (
            [each.pop() for each in places],
            [each for each in self.sent if each.time > self.now - YEAR],
        )
        owns = np.zeros((len(persons), self.loans))
        for person, own in enumerate(persons):
            owns[person, [int(each) for each in own]] = 1
        for sent, entries in ((self.sent, ledger.entries), (this_year, ledger.within_a_year(self.now))):
            true, counted = self._losses(owns, sent), ledger.totals(entries)[places]
            assert (true <= counted * ROUNDING).all()
            if len({column for column, _ in self.members}) == 1 and owns.sum(axis=0).max() == 1:
                assert counted == approx(true)  # where no group has changed, the ledger is exact
                self.seen["exact"] += 1
        # New groups can show that someone was past the ceiling already. That person must then spend nothing.
        assert (true[self._losses(owns, latest) > 0] <= rho_of(CEILING) * ROUNDING).all()

    def _losses(self, owns, sent):
        moves = np.zeros((self.loans, len(sent)))
        for place, each in enumerate(sent):
            moves[[int(name) for name in each.moves], place] = list(each.moves.values())
        return np.square(owns @ moves).sum(axis=1) / 2


EVENTS = (
    *[History.lend] * 3,
    *[History.wait] * 3,
    *[History.correct] * 2,
    *[History.regroup] * 2,
    History.drop_old_rows,
    History.relabel,
    History.erase,
    History.move_loans,
    History.welcome_party,
    History.add_column,
    History.lose_seal,
)


def test_the_ledger_is_never_below_the_true_loss_and_nobody_passes_the_ceiling(tmp_path):
    seen = Counter()
    for seed in range(9):
        with writing(tmp_path / f"{seed}.crowd") as file:
            history = History(seed, file.label_answers, seen)
            for _ in range(10):
                history.train()
                for event in history.random.choice(EVENTS, 2):
                    event(history)
    assert all(seen[each] > 2 for each in ("refused", "failed", "left_out", "corrected", "exact")), seen
