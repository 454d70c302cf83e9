"""Logging a party's trainings, and refusing more than its owner allows.

An aggregator that forges the answers to a party's sums can make each training tell of the party's cells. So
whatever it may ask in a training is counted: at most two runs, and so many questions to each agent.
"""

import logging
from collections import Counter
from threading import Lock

from wocbots.errors import LimitError
from wocbots.store.party.store import PartyStore
from wocbots.store.party.trainings import LoggedTraining
from wocbots.store.steady_clock import Machine, spell_time

log = logging.getLogger(__name__)

DAY = 86_400
MONTH_DAYS = 30
# A question is a set of sums, or a second thought on the held-back rows. An honest training asks each agent for six
# sets, a few more for a wide table or for corrected labels, and two second thoughts for each party in the crowd.
QUESTIONS_A_TRAINING = 50


class TrainingAllowance:
    """Counts trainings in the party's store, so that the count outlasts a restart and is shared by its nodes."""

    def __init__(self, store: PartyStore, most: int, machine: Machine) -> None:
        self._store, self._most, self._machine = store, most, machine
        self._lock = Lock()
        self._number = self._rows = 0  # of the latest training
        self._may_run_again = False
        self._asked: Counter[str] = Counter()  # questions in this training, by agent
        self._allowed = 0  # of those, for each agent

    def require_room(self, rows: int) -> None:
        """Refuse a training that is about to begin, before the aggregator spends any privacy on it."""
        if self._store.count_trainings(*self._month()) >= self._most:
            raise self._refusal(rows, "matching ids")

    def begin_run(self, rows: int, what: str, is_holdout: bool) -> int:
        """Count a run, and return its training's number. A run for good belongs to the holdout run before it."""
        with self._lock:
            follows, self._may_run_again = self._may_run_again and not is_holdout, False
            if follows:
                return self._number
            self._number = self._count(rows, what)
            self._rows, self._may_run_again = rows, is_holdout
            self._asked, self._allowed = Counter(), QUESTIONS_A_TRAINING
            return self._number

    def count_questions(self, agent: str, count: int = 1) -> None:
        """Count questions to an agent. Those past a training's worth count as further trainings."""
        with self._lock:
            while self._asked[agent] + count > self._allowed:
                self._count(self._rows, f"{QUESTIONS_A_TRAINING} more questions")
                self._allowed += QUESTIONS_A_TRAINING
            self._asked[agent] += count

    def _count(self, rows: int, what: str) -> int:
        training = LoggedTraining(spell_time(self._machine.time()), rows, what, refused=False)
        if not (number := self._store.add_training_within(training, self._most, *self._month())):
            raise self._refusal(rows, what)
        log.info("training counted", extra={"training": number, "rows": rows, "what": what})
        return number

    def _refusal(self, rows: int, what: str) -> LimitError:
        self._store.add_training(LoggedTraining(spell_time(self._machine.time()), rows, what, refused=True))
        log.warning("training refused", extra={"rows": rows, "what": what, "trainings_a_month": self._most})
        return LimitError(
            f"it has had the {self._most:,} trainings that its owner allows in {MONTH_DAYS} days. "
            "Wait, or ask the owner to raise --trainings-a-month."
        )

    def _month(self) -> tuple[str, str]:
        """Return the period that counts. It ends soon, so that a clock which was once far ahead blocks nothing."""
        now = self._machine.time()
        return spell_time(now - MONTH_DAYS * DAY), spell_time(now + DAY)
