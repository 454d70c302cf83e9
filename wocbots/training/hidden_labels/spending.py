"""Deciding, before a training begins, whose labels each party will sum and how much each person spends.

A corrected label costs its person what the row cost the first time. A party sums the encrypted change of every row that
was summed with it, so the party can't tell which rows were corrected.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import reduce
from math import floor
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import pandas as pd

from wocbots.crowd.agent import Agent
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.columns.column import Labels
from wocbots.data.spelling import fold
from wocbots.errors import StateError
from wocbots.privacy.budget import epsilon_of, rho_of
from wocbots.privacy.ledger import NOBODY, YEAR, Cohort, Entry, Ledger
from wocbots.privacy.noise import Noise
from wocbots.targets.fractions import fractions_of
from wocbots.targets.registry import target_for
from wocbots.training.hidden_labels.coverage import Earlier, LabelledRows, earlier_answers
from wocbots.training.hidden_labels.scale import Scale, fewest_to_find_range, find_scale, share_for_scale
from wocbots.training.hidden_labels.shares import FOR_THE_COUNT, rho_by_stage, survey_shares

HEAVIEST = 32  # the greatest whole-number weight, where rows count unequally
MONTH = YEAR / 12
FUZZ, ROUNDING = 1 + 1e-12, 1 + 1e-9  # so that a sum of floats that should be whole, or just fit, does


class Slot(NamedTuple):
    """One agent at one stage. Each of a party's labels is summed once for each of its slots."""

    agent: str
    stage: int  # below 0 for a step of the agent's survey


COUNT = Slot("", 0)  # the aggregator's own count of the party's labels of each kind


@dataclass(frozen=True)
class Terms:
    """What one training may spend."""

    question: str  # whose labels are summed
    epsilon: float
    ceiling: float  # for each person, within a year
    now: float  # in seconds since 1970
    group_column: str = ""
    labels: Labels = field(default_factory=lambda: Labels(""))  # their task and their range


@dataclass(frozen=True)
class Member:
    """A party that learns from sums."""

    name: str
    seal: str  # names the key with which it seals its questions
    agents: Sequence[Agent]
    rows: Ints  # that it holds, in the order in which it is sent them
    rho: float  # its part of what a person spends in one training
    many_names: Collection[str] = ()  # its agents that have a category column of many names
    kinds: Mapping[str, str] = field(default_factory=dict)  # of its columns, by name

    def columns_of(self, agent: Agent) -> tuple[str, ...]:
        """Return the agent's columns as the ledger knows them. One whose type has changed counts as a new column."""
        return tuple(f"{name} ({self.kinds[name]})" if name in self.kinds else name for name in agent.columns)


@dataclass
class Account:
    """What one party has summed before, and what it will sum now. Each array has a value for every training row."""

    member: Member
    rho: dict[Slot, float]
    columns: Mapping[str, tuple[str, ...]]
    earlier: dict[Slot, list[Earlier]]
    new: dict[Slot, Bools]
    shares: Floats  # the part of one row's bound that each row takes
    corrections: dict[str, Ints] = field(default_factory=dict)  # by entry: the changes that will be summed

    def weights(self, rows: Ints, persons: Ints) -> tuple[Ints, float]:
        """Return whole-number weights within each person's shares, and the share that a weight of 1 is."""
        shares = self.shares[rows]
        if not np.ptp(shares):
            return np.ones(len(rows), np.int64), float(shares[0])
        unit = shares.max() / HEAVIEST
        so_far = pd.Series(shares / unit * FUZZ).groupby(persons).cumsum() // 1
        return (so_far - so_far.groupby(persons).shift(fill_value=0)).to_numpy(np.int64), float(unit)


class Spending:
    """The plan for one training. It raises StateError if the ceiling leaves nothing to learn from.

    The rows that are held back are summed in a last pass, after the holdout run has been scored.
    Labels that are numbers need a scale. If the ledger has none for them yet, `find_scale` must come before any sum.
    """

    def __init__(
        self, entries: Sequence[Entry], split: OutOfFold, members: Sequence[Member], terms: Terms
    ) -> None:
        self.rows = rows = LabelledRows.of(split.ids, split)
        self.held_back, self.scored, self.terms = split.holdout.folds < 0, split.scored, terms
        self.notes: list[str] = []
        self.fractions, self.question = fractions_of(target_for(terms.labels)), terms.question
        self.scale: Scale | None = None
        stages = len(split.holdout.opinions) // self.fractions.target.outputs
        self.left_out, every = 0, np.arange(len(rows.ids))
        self.ledger = Ledger(entries, self.cohort(every, 0 * every))
        self.persons = self.ledger.person_of(rows.ids)
        if not terms.group_column and len(np.unique(self.persons)) < len(np.unique(rows.ids)):
            self.notes.append(
                "Ids that an earlier training put in one group still share one person's privacy budget. "
                "If each id is a person, name the id column with --group."
            )
        self._values, self._rho = split.labels_within(terms.labels.range), sum(each.rho for each in members)
        # With an exposure, the range limits totals, and parties learn rates.
        self._range = () if terms.labels.exposure else terms.labels.range
        self._for_scale, share = self._plan_scale(members)
        self.accounts = {
            each.name: self._account(replace(each, rho=(1 - share) * each.rho), stages) for each in members
        }
        wanted = sum(
            map(self._cost, self.accounts.values()), share * self._rho * self._by_person(self._for_scale)
        )
        room = rho_of(terms.ceiling) * ROUNDING - self.ledger.totals(self.ledger.within_a_year(terms.now))
        left_out = (wanted > 0) & (wanted > room)
        if left_out.sum() == np.count_nonzero(wanted) and 2 * left_out.sum() > len(np.unique(self.persons)):
            raise StateError(self._when_there_is_room(wanted, room))
        self._for_scale &= ~left_out[self.persons]
        if share and not self._range:
            self._require_enough_for_range()
        for account in self.accounts.values():
            account.new = {slot: new & ~left_out[self.persons] for slot, new in account.new.items()}
        self.left_out = int((left_out | self._plan_corrections(room - wanted * ~left_out)).sum())

    @property
    def heaviest(self) -> int:
        """The most that one row's weighted label, or its change, can be."""
        is_uneven = any(
            each.corrections or len(np.unique(each.shares[each.shares > 0])) > 1
            for each in self.accounts.values()
        )
        return (HEAVIEST + 1 if is_uneven else 1) * self.fractions.levels

    def cohort(self, rows: Ints, weights: Ints, is_last_pass: bool = False) -> Cohort:
        every, terms = self.rows, self.terms
        arrays = every.ids[rows], every.persons[rows], every.keys[rows], weights, every.labels[rows]
        return Cohort(
            uuid4().hex, *arrays, is_last_pass, self.left_out, fold(terms.group_column), terms.epsilon
        )

    def new_groups(self) -> list[Entry]:
        """Return an entry of the groups that the ledger lacks, since they bear on totals even if nothing is summed."""
        if not self.terms.group_column:
            return []
        rows = np.flatnonzero(~self.ledger.has_groups(self.rows.ids, self.rows.persons))
        cohort = replace(self.cohort(rows, 0 * rows), rows=0 * rows, labels=0 * rows)
        return [Entry(cohort.key, self.terms.now, "", cohort, 0.0, NOBODY)] if len(rows) else []

    def find_scale(self, noise: Noise) -> list[Entry]:
        """Find the labels' scale if they lack one, and return the entry that pays for it and keeps it."""
        if self.scale or self.fractions.target.has_classes:
            return []
        rows = np.flatnonzero(self._for_scale)
        scale = find_scale(self._values[rows], self._range, self.fractions, self._rho, noise)
        cohort = self.cohort(rows, np.ones_like(rows))
        rho, question = share_for_scale(self._range) * self._rho, self._scale_question
        entry = Entry(
            uuid4().hex, self.terms.now, "", cohort, rho, NOBODY, question=question, asked=scale.packed()
        )
        self._use_scale(entry)
        return [entry]

    @property
    def _scale_question(self) -> str:
        return f"{self.terms.question} {[float(each) for each in self.terms.labels.range]}"

    def _plan_scale(self, members: Sequence[Member]) -> tuple[Bools, float]:
        """Set the labels' levels if that can be done yet. If not, return the rows and the share that find the scale."""
        rows = np.zeros(len(self.persons), bool)
        if self.fractions.target.has_classes:
            self.rows = replace(self.rows, labels=self._values.astype(np.int8))
        elif kept := [each for each in self.ledger.entries if each.question == self._scale_question]:
            self._use_scale(kept[0])
        else:
            held = np.concatenate([each.rows for each in members])
            held = held[np.argsort(self.rows.keys[held])]  # since the file's order may follow the labels
            rows[held[np.unique(self.persons[held], return_index=True)[1]]] = True
        return rows, share_for_scale(self._range) if rows.any() else 0

    def _use_scale(self, entry: Entry) -> None:
        self.scale, self.question = Scale.unpacked(entry.asked), f"{self.terms.question} {entry.key}"
        self.fractions = self.scale.applied_to(self.fractions)
        self.rows = replace(self.rows, labels=self.scale.levels_of(self._values, self.fractions))

    def _require_enough_for_range(self) -> None:
        if (people := self._for_scale.sum()) < (fewest := fewest_to_find_range(self.fractions, self._rho)):
            remedy = "Add rows" if self.terms.labels.exposure else "Give --range LOW:HIGH, add rows"
            raise StateError(
                f"Hidden labels that are numbers need a range. Finding one privately takes {fewest:,} people, "
                f"and the parties hold {people:,}, so nothing was spent. {remedy} or raise --epsilon."
            )

    def _account(self, member: Member, stages: int) -> Account:
        held = np.zeros(len(self.persons), bool)
        held[member.rows] = True
        rho = dict(_slots(member, stages))
        columns = {"": (), **{agent.name: member.columns_of(agent) for agent in member.agents}}
        of_question = (each for each in self.ledger.entries if each.question == self.question)
        own = [each for each in of_question if each.party == member.name]
        if own and own[-1].seal != member.seal:
            self.notes.append(
                f"{member.name} no longer has the key to its earlier questions, so its rows were summed again. "
                "That key is part of its --state."
            )
        found = earlier_answers([each for each in own if each.seal == member.seal], self.rows, held)
        earlier: dict[Slot, list[Earlier]] = {slot: [] for slot in rho}
        # The part of this training's budget that each row has yet to spend. A greater epsilon costs the difference.
        unspent = {slot: held.astype(np.float32) for slot in rho}
        for each in found:
            slot = Slot(each.entry.agent, each.entry.stage)
            if slot in rho and set(columns[slot.agent]) <= set(each.entry.columns) and self._is_usable(each):
                earlier[slot].append(each)
                rest = max(1 - rho_of(each.entry.cohort.epsilon) / rho_of(self.terms.epsilon), 0)
                unspent[slot][each.rows] = unspent[slot][each.rows].clip(max=rest)
        for slot in (each for each in rho if each.stage < 0):
            # A step that is new to the plan costs old rows nothing.
            unspent[slot] = np.minimum(unspent[slot], unspent[Slot(slot.agent, 0)])
        new, most = {slot: each > 0 for slot, each in unspent.items()}, reduce(np.maximum, unspent.values())
        wanted = most > 0
        early, late = (self._by_person(wanted & run) for run in (~self.held_back, self.held_back))
        shares = np.sqrt(self._pace(found, wanted) / np.maximum(early**2 + late**2, 1))[self.persons]
        return Account(member, rho, columns, earlier, new, shares * np.sqrt(most))

    def _is_usable(self, earlier: Earlier) -> bool:
        """Say whether the answers still stand. If not, their rows are summed again."""
        is_in_the_way = not earlier.entry.cohort.is_last_pass and self.scored[earlier.rows].any()
        return earlier.is_mostly_there and not earlier.is_relabelled and not is_in_the_way

    def _pace(self, found: Sequence[Earlier], wanted: Bools) -> Floats:
        """Return the part of a training's budget that each person may spend.

        Someone who comes back with new labels will probably come again. What the ceiling leaves after a first
        training of each question is spread over the year, so that the last month can still be learned.
        """
        last, known = np.full(self.ledger.people, -np.inf), self.rows.keys[wanted]
        for cohort, each in {each.entry.cohort: each for each in found}.items():
            others = cohort.ids if each.is_relabelled else cohort.ids[~np.isin(cohort.rows, known)]
            np.maximum.at(last, self.ledger.person_of(others), each.entry.time)
        recent = self.ledger.within_a_year(self.terms.now)
        questions = {self.question, *(each.question for each in recent if each.question and each.party)}
        one, ceiling = rho_of(self.terms.epsilon), rho_of(self.terms.ceiling) / len(questions)
        # If the ceiling leaves nothing to spread, the person is not slowed down, and is soon left out.
        pace = (ceiling - one) / one * np.maximum(self.terms.now - last, MONTH) / YEAR if ceiling > one else 1
        return np.minimum(np.ones(len(last)), pace)

    def _cost(self, account: Account) -> Floats:
        """Return at most what the party's new sums cost each person."""
        runs = ~self.held_back, self.held_back
        costs = (
            rho * self._by_person(account.shares * (account.new[slot] & run)) ** 2
            for slot, rho in account.rho.items()
            for run in runs
        )
        return sum(costs, np.zeros(self.ledger.people))

    def _plan_corrections(self, room: Floats) -> Bools:
        """Correct each earlier answer for the people who have room. Return those who had none."""
        refused = np.zeros(len(room), bool)
        for account in self.accounts.values():
            for each in (each for slot in account.rho if slot != COUNT for each in account.earlier[slot]):
                if each.needs_correcting:
                    persons, changed = self.persons[each.rows], each.weights * (each.changes != 0)
                    cost = each.entry.rho * np.bincount(persons, changed, len(room)) ** 2
                    refused |= (too_much := (cost > 0) & (cost > room))
                    room = room - cost * ~too_much
                    if (changes := each.changes * ~too_much[persons]).any():
                        account.corrections[each.entry.key] = changes
        return refused

    def _when_there_is_room(self, wanted: Floats, room: Floats) -> str:
        """Say from which day most of the people could be summed again."""
        terms, asking = self.terms, wanted > 0
        recent = self.ledger.within_a_year(terms.now)
        for moment in sorted({each.time for each in recent}):
            freed = self.ledger.totals(each for each in recent if each.time <= moment)
            if np.mean((wanted <= room + freed)[asking]) >= 0.5:
                break
        day = datetime.fromtimestamp(moment + YEAR, UTC) + timedelta(days=1)
        smaller = floor(10 * epsilon_of(max(float(np.median(room[asking])), 0))) / 10
        sooner = f"give --epsilon {smaller:g}, or " if smaller else ""
        return (
            f"All {asking.sum():,} people with labels to learn would pass the ceiling of ε = {terms.ceiling:g} "
            f"within a year, so nothing was spent. This training can be done from {day:%Y-%m-%d}. "
            f"To train sooner, {sooner}start the aggregator with a higher --max-epsilon."
        )

    def _by_person(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.persons, values, self.ledger.people).astype(float)


def _slots(member: Member, stages: int) -> Iterator[tuple[Slot, float]]:
    """Yield each of a party's slots with its rho."""
    yield COUNT, FOR_THE_COUNT * member.rho
    for agent in member.agents:
        own = (1 - FOR_THE_COUNT) * member.rho / len(member.agents)
        rows, has_many_names = len(member.rows), agent.name in member.many_names
        survey = survey_shares(len(agent.columns), rows, has_many_names)
        for step, share in survey.items():
            yield Slot(agent.name, step), share * own
        rest = own * (1 - sum(survey.values()))
        by_stage = rho_by_stage(rest, rows, 1 if agent.solitary else stages, has_many_names)
        for stage, rho in enumerate(by_stage):
            yield Slot(agent.name, stage), rho
