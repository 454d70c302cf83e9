"""One game's clock. Every change is stored before it is made, so a crash loses nothing that anyone saw."""

import logging
from typing import NamedTuple

from game_service.presence import Clock, Notifier, Presence
from wocbots.errors import DeniedError
from wocbots.games.rules.built_in_players import BuiltInPlayers
from wocbots.games.rules.game import Game, Slot, Status, Withdrawal, require_probability
from wocbots.games.rules.plan import Seat
from wocbots.games.study_file import GameStore

log = logging.getLogger(__name__)


class Draft(NamedTuple):
    """Where a player let go of the slider. Pages number their drafts, since one can overtake another on the way."""

    number: int
    forecast: float


class GameRunner:
    """Moves one game through its stages. The open stage gets its whole time again after a pause or a restart."""

    def __init__(self, game: Game, store: GameStore, clock: Clock) -> None:
        self.game = game
        self.present = Presence(clock)
        self.changes = Notifier()
        self._store = store
        self._clock = clock
        self.drafts: dict[Slot, Draft] = {}  # unanswered slots only; after a restart, pages send them again
        self._built_in = BuiltInPlayers(game)
        self._stage_began = clock()  # a pause does not change it
        self._open_stage()

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - self._clock(), 0) if self.game.status == "running" else 0

    def tick(self) -> None:
        while self.game.status == "running" and (not self.seconds_left or self._all_have_answered()):
            if self.drafts:
                self._record({slot: draft.forecast for slot, draft in self.drafts.items()})
            if self.game.position + 1 < len(self.game.steps):
                self._move(self.game.position + 1, "running")
            else:
                self._move(self.game.position, "finished")

    def answer(self, seat: Seat, slot: Slot, forecast: float) -> float:
        """Record an answer, and return the answer that stands. For a repeat, that is the earlier one."""
        self._receive(seat, slot, forecast)
        if slot not in self.game.answers:
            self.game.require_open(seat, slot)
            self._record({slot: forecast})
            self.tick()
        return self.game.answers[slot]

    def keep_draft(self, seat: Seat, slot: Slot, draft: Draft) -> float:
        """Keep a draft, which becomes the answer if time runs out without one. Return what would count now."""
        self._receive(seat, slot, draft.forecast)
        if slot in self.game.answers:
            return self.game.answers[slot]
        self.game.require_current(seat, slot)
        self.drafts[slot] = max(draft, self.drafts.get(slot, draft))
        return self.drafts[slot].forecast

    def set_status(self, status: Status) -> None:
        """Pause, resume or stop."""
        self.game.require_change_to(status)
        self._move(self.game.position, status)

    def withdraw(self, bot: Seat, reason: str) -> None:
        if bot.number in self.game.withdrawals or self.game.is_over:
            return
        already_shown = self.game.step.stage in ("revise", "feedback")
        withdrawal = Withdrawal(self.game.step.round + already_shown, reason)
        self._store.add_withdrawal(self.game, bot, withdrawal)
        self.game.withdrawals[bot.number] = withdrawal
        log.warning("bot withdrew", extra={"team": self.game.name, "reason": reason})

    def _receive(self, seat: Seat, slot: Slot, forecast: float) -> None:
        if slot.seat != seat.number:
            raise DeniedError(f"Seat {slot.seat} is not yours.")
        require_probability(forecast)
        self.present.see(seat)
        self.tick()

    def _move(self, position: int, status: Status) -> None:
        self._store.move(self.game, position, status)
        if position != self.game.position:
            self._stage_began = self._clock()
        self.game.position, self.game.status = position, status
        self._open_stage()
        self.changes.notify()
        if self.game.is_over:
            log.info("game over", extra={"team": self.game.name, "status": status})

    def _open_stage(self) -> None:
        self.deadline = self._clock() + self.game.step.seconds
        if self.game.status == "running" and (answers := self._built_in.answers()):
            self._record({self.game.slot(seat): forecast for seat, forecast in answers.items()})

    def _record(self, answers: dict[Slot, float]) -> None:
        self._store.add_answers(self.game, answers, self._clock())
        self.game.answers.update(answers)
        self.drafts = {slot: draft for slot, draft in self.drafts.items() if slot not in answers}

    def _all_have_answered(self) -> bool:
        stage, awaited = self.game.step.stage, self.game.awaited()
        if stage == "collecting":
            return all(map(self._is_lost, awaited))
        if stage not in ("first", "revise"):
            return False
        if not awaited or self.game.settings.timers.wait_for_absent:
            return not awaited
        # A player who falls silent in a stage may still be answering it, and keeps its whole time.
        joined = (seat for seat in self.game.players if seat.player)
        connected = {seat for seat in joined if self.present.was_connected(seat, since=self._stage_began)}
        # With nobody connected the timers run, or the game would rush by while a lone player is away.
        return bool(connected) and connected.isdisjoint(awaited)

    def _is_lost(self, bot: Seat) -> bool:
        """Say whether a bot missed the last round and is still away. A team waits for it once, not in every round."""
        previous = self.game.step.round - 1
        missed = previous > self.game.settings.training_rounds and self.game.first(bot, previous) is None
        return missed and bot not in self.present
