"""Those who wait for a team, in the order in which they came."""

from dataclasses import replace

from game_service.presence import Clock, Notifier, Presence
from wocbots.errors import LimitError, StateError
from wocbots.games.rules.settings import Ending
from wocbots.games.rules.study import Player, Study
from wocbots.games.study_file import GameStore

MOST_WAITING = 2000


class Lobby:
    def __init__(self, study: Study, store: GameStore, clock: Clock) -> None:
        self.present = Presence(clock)
        self.changes = Notifier()
        self._study = study
        self._store = store
        self._clock = clock
        seated = {seat.player for game in study.games.values() for seat in game.players}
        unreleased = (id for id, player in study.players.items() if not player.released)
        self._waiting = [id for id in unreleased if id not in seated]

    @property
    def ready(self) -> list[Player]:
        """Only players who are connected are given a seat."""
        return [self._study.players[id] for id in self._waiting if self.present.is_proven(id)]

    @property
    def needed(self) -> int:
        return max(self._study.settings.team.people - len(self.ready), 0)

    @property
    def overdue(self) -> list[Player]:
        return [player for id in self._waiting if not self.seconds_left(player := self._study.players[id])]

    def holds(self, player: Player) -> bool:
        return player.id in self._waiting

    def seconds_left(self, player: Player) -> float:
        return max(player.joined + self._study.settings.timers.lobby - self._clock(), 0)

    def admit(self, player: Player) -> None:
        if player.id in self._study.players:
            raise StateError(
                "This Prolific id has joined already. Go back to the browser in which you joined, "
                "or ask the researcher for a link to your seat."
            )
        if not self._study.is_recruiting:
            raise StateError("The study has all the teams that it needs.")
        if len(self._waiting) >= MOST_WAITING:
            raise LimitError("The lobby is full. Try again in a few minutes.")
        self.save(player)
        self._waiting.append(player.id)
        self.present.see(player.id)
        self.changes.notify()

    def save(self, player: Player) -> None:
        self._store.save_player(player)
        self._study.players[player.id] = player

    def remove(self, players: list[Player]) -> None:
        for player in players:
            self._waiting.remove(player.id)
            self.changes.notify()

    def release(self, players: list[Player], ending: Ending) -> None:
        for player in players:
            self.save(replace(player, released=ending))
            self.remove([player])

    def close(self) -> None:
        self.release([self._study.players[id] for id in self._waiting], "full")
