"""The players who wait for a team, in the order in which they came."""

from dataclasses import replace

from game_service.presence import Clock, Notifier, Presence
from wocbots.errors import LimitError, StateError
from wocbots.games.rules.settings import Ending
from wocbots.games.rules.study import Player, Study
from wocbots.games.study_file import GameStore

MOST_WAITING = 2000
# The least waiting time after a restart, so that players can return and form a team.
SECONDS_AFTER_RESTART = 60


class Lobby:
    def __init__(self, study: Study, store: GameStore, clock: Clock) -> None:
        self.present = Presence(clock)
        self.changes = Notifier()
        self._study = study
        self._store = store
        self._clock = clock
        self._waiting = [player.id for player in study.waiting]
        self._earliest_limit = clock() + min(study.settings.timers.lobby, SECONDS_AFTER_RESTART)

    @property
    def waiting(self) -> list[Player]:
        return [self._study.players[id] for id in self._waiting]

    @property
    def ready(self) -> list[Player]:
        """Return the waiting players who are connected, since only they are given a seat."""
        return [player for player in self.waiting if self.present.has_called(player.id)]

    @property
    def next_team(self) -> list[Player]:
        return self.ready[: self._study.settings.team.people]

    @property
    def needed(self) -> int:
        return max(self._study.settings.team.people - len(self.ready), 0)

    @property
    def overdue(self) -> list[Player]:
        return [player for player in self.waiting if not self.seconds_left(player)]

    def limit(self, player: Player) -> float:
        return max(player.joined + self._study.settings.timers.lobby, self._earliest_limit)

    def seconds_left(self, player: Player) -> float:
        return max(self.limit(player) - self._clock(), 0)

    def admit(self, player: Player) -> None:
        if player.id in self._study.players:
            raise StateError(
                "This Prolific id has joined already. Go back to the browser in which you joined, "
                "or ask the researcher for a link to your seat."
            )
        self._add(player)

    def readmit(self, player: Player) -> None:
        """Let a released guest wait again as the same player, who is paid for waiting only if no team forms again."""
        if player.released == "no_team" and player.is_guest:
            self._add(replace(player, released=None, joined=self._clock()))

    def remove(self, *players: Player) -> None:
        for player in players:
            if player.id in self._waiting:
                self._waiting.remove(player.id)
                self.changes.notify()

    def release(self, players: list[Player], ending: Ending) -> None:
        """Let go of those of these players who are still waiting."""
        for player in players:
            if player.id in self._waiting:
                self._save(replace(player, released=ending))
                self.remove(player)

    def _add(self, player: Player) -> None:
        if not self._study.is_recruiting:
            raise StateError("The study has all the teams that it needs.")
        if len(self._waiting) >= MOST_WAITING:
            raise LimitError("The lobby is full. Try again in a few minutes.")
        self._save(player)
        self._waiting.append(player.id)
        self.present.see(player.id)
        self.changes.notify()

    def _save(self, player: Player) -> None:
        self._store.save_player(player)
        self._study.players[player.id] = player
