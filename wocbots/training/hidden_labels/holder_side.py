"""The side of the holder of the labels. All that a party is told of them passes through a `LabelHolder`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from typing import Protocol
from uuid import uuid4

import numpy as np
import pandas as pd

from wocbots.data.arrays import Floats, Ints
from wocbots.errors import InputError
from wocbots.learners.additive.messages import LONGEST_QUESTION, MOST_SUMS, Answer, Briefing, Offer, Sums
from wocbots.learners.learner import StageRequest
from wocbots.privacy.bits import FOR_THE_COUNTS, MOST_BITS, bits_allowed, code_lengths, within_limit
from wocbots.privacy.budget import deviation_for
from wocbots.privacy.encrypted_sums import CIPHERTEXT_BYTES, LONGEST
from wocbots.privacy.ledger import NOBODY, Cohort, Entry
from wocbots.privacy.noise import Noise
from wocbots.targets.target import PerOutput
from wocbots.training.hidden_labels.coverage import Earlier
from wocbots.training.hidden_labels.spending import COUNT, Account, Slot, Spending

FEWEST_BITS = 6  # below which new rows wait for a later training, when there will be more of them

_CIPHERTEXT = np.dtype(f"V{CIPHERTEXT_BYTES}")


class Key(Protocol):
    def encrypt(self, labels: Ints) -> list[bytes]: ...

    def decrypt(self, sums: bytes) -> Ints: ...


@dataclass
class Run:
    """One party in one run: the holdout run, or the last pass."""

    is_last_pass: bool
    earlier: Mapping[Slot, list[Earlier]]  # that it may learn from
    new: dict[Slot, Ints]  # rows
    base_rate: PerOutput = 0.5
    bits: int = 0  # that are left


class LabelHolder:
    """Carries out one training's `Spending`. `keep` puts entries on disk, and no answer goes out before it has."""

    def __init__(
        self, spending: Spending, key: Key, noise: Noise, keep: Callable[[Sequence[Entry]], None]
    ) -> None:
        self.limits: Counter[str] = Counter()  # in bits, by party
        self._spending, self._key, self._noise, self._keep = spending, key, noise, keep
        self._runs: dict[str, Run] = {}
        self._counted: dict[str, Ints] = {}  # by party: the rows that its limit was set by
        self._cohorts: dict[tuple[bytes, bytes, bool], Cohort] = {}
        # Each label is encrypted once at each weight. These are a number for each such pair, and its ciphertexts.
        self._pairs, self._ciphertexts = NOBODY, np.zeros((spending.fractions.target.outputs, 0), _CIPHERTEXT)
        self._encrypted: dict[tuple[str, bytes], bytes] = {}  # each cohort's labels, and its changes

    def begin_run(self, party: str, is_last_pass: bool) -> None:
        """Count the party's new labels of each kind, with noise, and set its limit in bits by those counts."""
        spending, account = self._spending, self._spending.accounts[party]
        if not self._runs:
            self._keep(spending.new_groups())
        if found := spending.find_scale(self._noise):
            self._keep(found)
        kinds = spending.fractions.kinds(spending.rows.labels)
        turn = spending.held_back == is_last_pass
        earlier = {
            slot: [each for each in found if is_last_pass or not spending.scored[each.rows].any()]
            for slot, found in account.earlier.items()
        }
        held = account.member.rows
        run = Run(
            is_last_pass, earlier, {slot: held[(new & turn)[held]] for slot, new in account.new.items()}
        )
        self._runs[party] = run
        if len(rows := run.new[COUNT]):
            entry = self._entry(account, COUNT, run)
            deviation = deviation_for(entry.rho, sqrt(min(len(kinds), 2)))
            entry = replace(entry, answers=self._noise(kinds[:, rows] @ entry.cohort.weights, deviation))
            self._record(account, [(COUNT, entry)])
        rates, cautious = _rates([each.entry for each in earlier[COUNT]], len(kinds))
        run.base_rate = spending.fractions.base_rate(rates)
        corrected = (
            each.rows for found in earlier.values() for each in found if each.entry.key in account.corrections
        )
        # The limit is for both runs together. Someone with rows yet to come counts for a part.
        rows = np.unique(np.concatenate([self._counted.get(party, NOBODY), *run.new.values(), *corrected]))
        self._counted[party] = rows
        in_run = np.bincount(spending.persons[rows], minlength=spending.ledger.people)
        in_all = np.bincount(
            spending.persons[np.union1d(rows, np.flatnonzero(account.shares))], None, len(in_run)
        )
        people, everyone = (in_run / in_all.clip(1)).sum(), max(np.count_nonzero(in_all), 1)
        most = MOST_BITS - len(kinds) * FOR_THE_COUNTS
        limit = min(bits_allowed(people, cautious), most * people / everyone)
        run.bits = max(int(limit) - self.limits[party], 0)
        if run.bits < FEWEST_BITS:
            run.new = dict.fromkeys(run.new, rows[:0])
        self.limits[party] += run.bits

    def survey_steps(self, party: str) -> list[int]:
        """Return the steps at which any of the party's agents is briefed and answered before stage 0, in order."""
        return sorted({slot.stage for slot in self._spending.accounts[party].rho if slot.stage < 0})

    def briefings(self, party: str, request: StageRequest) -> dict[str, Briefing]:
        """Return what each agent of the request is told before it asks for sums."""
        account, run = self._spending.accounts[party], self._runs[party]
        waiting = {slot: rho for slot, rho in account.rho.items() if slot != COUNT and len(run.new[slot])}
        briefings = {}
        for slot in (Slot(agent, request.stage) for agent in request.agents):
            earlier = [
                replace(self._answer(account, each), changes=self._changes(account, each))
                for each in run.earlier.get(slot, ())
            ]
            offer = None
            if slot in waiting:
                rows, entry = run.new[slot], self._entry(account, slot, run)
                own = sum(rho for each, rho in waiting.items() if each.agent == slot.agent)
                bits, left = (int(run.bits * rho / sum(waiting.values())) for rho in (waiting[slot], own))
                weights, deviation = entry.cohort.weights, self._deviation(entry)
                labels = self._labels(rows, entry.cohort)
                offer = Offer(_places(account, rows), weights, labels, deviation, bits, left)
            rho, voices = account.rho[Slot(slot.agent, 0)], request.voices.get(slot.agent, ())
            briefings[slot.agent] = Briefing(
                run.base_rate, rho, earlier, offer, voices, self._spending.fractions
            )
        return briefings

    def answers(self, party: str, stage: int, sent: Mapping[str, Sequence[Sums]]) -> dict[str, list[Answer]]:
        """Answer the agents' sums, and return all that each may learn from.

        If any sum is one that no honest party would send, raise InputError and answer none.
        """
        account, run = self._spending.accounts[party], self._runs[party]
        asked = []
        for agent, sums in sent.items():
            slot = Slot(agent, stage)
            due = [each for each in run.earlier.get(slot, ()) if each.entry.key in account.corrections]
            blanks = [self._correction(account, each) for each in due]
            blanks += [self._entry(account, slot, run)] if len(run.new.get(slot, ())) else []
            if len(sums) != len(blanks):
                raise InputError(f"{agent} sent {len(sums):,} sets of sums, and was asked for {len(blanks)}")
            asked += [
                (slot, entry, each, self._decrypted(each)) for entry, each in zip(blanks, sums, strict=True)
            ]
        self._record(
            account, [(slot, self._answered(run, entry, sums, exact)) for slot, entry, sums, exact in asked]
        )
        return {
            agent: [self._answer(account, each) for each in run.earlier.get(Slot(agent, stage), ())]
            for agent in sent
        }

    def _decrypted(self, sums: Sums) -> Ints:
        """Return the exact sums, which must never leave."""
        count, rest = divmod(len(sums.ciphertexts), CIPHERTEXT_BYTES)
        if rest or not count:
            raise InputError(
                f"its sums have {len(sums.ciphertexts):,} bytes, and each must have {CIPHERTEXT_BYTES}"
            )
        if count > MOST_SUMS:
            raise InputError(f"it sent {count:,} sums, and the limit is {MOST_SUMS}")
        if len(sums.question) > LONGEST_QUESTION or sums.step < 1:
            raise InputError("its question is too long, or has no step to round to")
        return self._key.decrypt(sums.ciphertexts)

    def _answered(self, run: Run, entry: Entry, sums: Sums, exact: Ints) -> Entry:
        if not entry.corrects:
            entry = replace(entry, asked=sums.question, step=sums.step)
        noisy = self._noise(exact, self._spending.fractions.levels * self._deviation(entry))
        answers = within_limit(noisy, entry.step, run.bits)
        # Where the answers stop short, the party learns that the next did not fit, which the rest of its bits pay for.
        bits = int(code_lengths(answers).sum()) if len(answers) == len(exact) else run.bits
        run.bits -= bits
        return replace(entry, answers=answers, bits=bits)

    def _record(self, account: Account, entries: Sequence[tuple[Slot, Entry]]) -> None:
        """Store the entries, and then count them among the party's earlier answers."""
        self._keep([entry for _, entry in entries])
        run = self._runs[account.member.name]
        for slot, entry in entries:
            if entry.corrects:
                del account.corrections[entry.corrects]
                corrected = next(each for each in run.earlier[slot] if each.entry.key == entry.corrects)
                corrected.corrections.append(entry)
            else:
                rows, weights = run.new[slot], entry.cohort.weights
                for found in (account.earlier, run.earlier):
                    found[slot].append(Earlier(entry, [], rows, weights, 0 * weights))
                run.new[slot] = rows[:0]

    def _entry(self, account: Account, slot: Slot, run: Run) -> Entry:
        """Return the entry for a slot's new rows, with no answers yet."""
        rows = run.new[slot]
        weights, unit = account.weights(rows, self._spending.persons[rows])
        return Entry(
            uuid4().hex,
            self._spending.terms.now,
            account.member.name,
            self._cohort(rows, weights, run.is_last_pass),
            account.rho[slot] * unit**2,
            answers=rows[:0],
            question=self._spending.question,
            seal=account.member.seal,
            agent=slot.agent,
            columns=account.columns[slot.agent],
            stage=slot.stage,
        )

    def _correction(self, account: Account, earlier: Earlier) -> Entry:
        """Return the entry for an answer's changes, with no answers yet. Only the changed rows' people pay."""
        entry, changed = earlier.entry, account.corrections[earlier.entry.key] != 0
        cohort = self._cohort(earlier.rows[changed], earlier.weights[changed], entry.cohort.is_last_pass)
        now = self._spending.terms.now
        return replace(entry, key=uuid4().hex, time=now, cohort=cohort, asked=b"", corrects=entry.key)

    def _cohort(self, rows: Ints, weights: Ints, is_last_pass: bool) -> Cohort:
        if (key := (rows.tobytes(), weights.tobytes(), is_last_pass)) not in self._cohorts:
            self._cohorts[key] = self._spending.cohort(rows, weights, is_last_pass)
        return self._cohorts[key]

    def _labels(self, rows: Ints, cohort: Cohort) -> bytes:
        """Return the cohort's weighted labels, encrypted."""
        if (key := (cohort.key, b"")) not in self._encrypted:
            summands = np.atleast_2d(cohort.weights * self._spending.fractions.summands(cohort.labels))
            pairs = cohort.weights * len(self._spending.persons) + rows
            new = ~np.isin(pairs, self._pairs)
            more = np.frombuffer(b"".join(self._key.encrypt(summands[:, new].ravel())), _CIPHERTEXT)
            self._pairs = np.append(self._pairs, pairs[new])
            self._ciphertexts = np.hstack([self._ciphertexts, more.reshape(len(summands), new.sum())])
            self._encrypted[key] = self._ciphertexts[
                :, pd.Index(self._pairs).get_indexer(pd.Index(pairs))
            ].tobytes()
        return self._encrypted[key]

    def _changes(self, account: Account, earlier: Earlier) -> bytes:
        """Return the encrypted change of every row, so that the party can't tell which labels were corrected."""
        if (changes := account.corrections.get(earlier.entry.key)) is None:
            return b""
        key = earlier.entry.cohort.key, earlier.rows.tobytes() + changes.tobytes()
        if key not in self._encrypted:
            now, summands = self._spending.rows.labels[earlier.rows], self._spending.fractions.summands
            moves = earlier.weights * (summands(now) - summands(now - changes))
            self._encrypted[key] = b"".join(self._key.encrypt(moves.ravel()))
        return self._encrypted[key]

    def _deviation(self, entry: Entry) -> float:
        """Return the deviation of the noise on an entry's sums of fractions."""
        return deviation_for(entry.rho, LONGEST * self._spending.fractions.reach)

    def _answer(self, account: Account, earlier: Earlier) -> Answer:
        entry, values = earlier.entry, earlier.entry.answers.copy()
        for each in earlier.corrections:
            values[: len(each.answers)] += each.answers[: len(values)]
        rows, draws = _places(account, earlier.rows), 1 + len(earlier.corrections)
        return Answer(entry.asked, rows, earlier.weights, values, self._deviation(entry), draws)


def _places(account: Account, rows: Ints) -> Ints:
    """Return the places of training rows among the party's own."""
    places = np.zeros(len(account.shares), np.int64)
    places[account.member.rows] = np.arange(len(account.member.rows))
    return places[rows]


def _rates(counts: Sequence[Entry], kinds: int) -> tuple[Floats, Floats]:
    """Return each kind's rate from the noisy counts, kept as far from 0 and 1 as it is uncertain, and a cautious one.

    Noise makes several kinds look more even than they are. So in the second, all but the commonest lose that margin.
    """
    totals = np.array([each.cohort.weights.sum() for each in counts], float)
    precisions = 2 * np.array([each.rho for each in counts]) * totals**2 / min(kinds, 2)
    if not precisions.any():
        return (even := np.full(kinds, 1 / max(kinds, 2))), even
    found = np.average([each.answers for each in counts] / totals[:, None], axis=0, weights=precisions)
    margin = np.clip(precisions.sum() ** -0.5, 1e-4, 0.5)
    rates, others = found.clip(margin, 1 - margin), (np.sort(found)[:-1] - margin).clip(0)
    return rates, others / max(others.sum(), 1) if kinds > 1 else rates
