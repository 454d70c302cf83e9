"""Runs a study: lets players in, forms teams, and leads each token to its seat."""

import logging
import secrets
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from game_service.lobby import Lobby
from game_service.presence import Clock, Presence
from game_service.runner import Draft, GameRunner
from game_service.signup import Signup
from game_service.tokens import Tokens
from game_service.views import closing_view, lobby_view, released_view, turn_view
from wocbots.errors import DeniedError, InputError, NotFoundError, StateError, WocbotsError
from wocbots.games.exports import played_treatment
from wocbots.games.records import SeatKind
from wocbots.games.rules.game import Game, Outcomes, Slot
from wocbots.games.rules.plan import Seat, assign, draw_plan
from wocbots.games.rules.steering import STATUS_AFTER, Command, Reply
from wocbots.games.rules.study import Player
from wocbots.games.study_file import GameStore
from wocbots.v1 import game_pb2 as pb

log = logging.getLogger(__name__)

MOST_TEAMS = 1000
BOT_SERVICE = "bot service"

Seating = tuple[GameRunner, Seat]
Standing = Literal["joined", "moved", "elsewhere", "full", "new"]


class StudyController:
    def __init__(self, store: GameStore, clock: Clock = time.time) -> None:
        self.study = store.study()
        self.lobby = Lobby(self.study, store, clock)
        self.runners: dict[int, GameRunner] = {}
        self._store = store
        self._clock = clock
        self._services = Presence(clock)
        self._tokens = Tokens(self.study, store)
        self._seatings: dict[str, Seating] = {}  # by player id
        self._bot_seatings: dict[str, Seating] = {}  # by token
        for game in self.study.games.values():
            self._run(game)

    @property
    def lacks_bot_service(self) -> bool:
        return self.study.settings.has_bots and not self._services.has_called(BOT_SERVICE)

    @property
    def why_no_start(self) -> str | None:
        if not self.study.is_recruiting:
            return "The study has all its teams. Raise the number of teams first."
        if self.study.settings.team.people and not self.lobby.ready:
            return "Nobody is waiting in the lobby."
        return None

    @property
    def released_by_start(self) -> int:
        """Return how many waiting players would be released if a game were started now."""
        if self.why_no_start or len(self.study.games) + 1 < self.study.teams:
            return 0
        return len(self.lobby.waiting) - len(self.lobby.next_team)

    def tick(self) -> None:
        for id, command in self._store.open_commands().items():
            self._store.add_reply(id, self.obey(command))
        self._form_teams()
        for runner in self.runners.values():
            runner.tick()

    def standing(self, token: str, signup: Signup) -> Standing:
        """Return where a browser stands with the study. Nothing is stored, so this may be asked before consent."""
        if self._tokens.find(token):
            return "joined"
        if self._tokens.is_retired(token):
            return "moved"
        if signup.prolific_pid.lower() in self.study.players:
            return "elsewhere"
        return "new" if self.study.is_recruiting else "full"

    def enter(self, token: str, signup: Signup, kind: SeatKind) -> None:
        if self._tokens.is_retired(token):
            raise StateError("Your seat has moved to another browser, so this one can't join again.")
        if self._tokens.find(token):
            return
        player = signup.as_player(token, kind, self.study.settings, self._clock())
        self.lobby.admit(player)
        self._tokens.add(player)
        self._form_teams()

    def wait_again(self, token: str) -> None:
        self.lobby.readmit(self._tokens.player(token))
        self._form_teams()

    def take_seat(self, token: str, guest_token: str) -> None:
        """Let a browser open a link to a seat. If it had joined as a guest, it gives up that second place."""
        owner, guest = self._tokens.player(token), self._tokens.find(guest_token)
        if guest is None or guest == owner:
            return
        if guest.id in self._seatings:
            raise StateError("This browser has a seat in this study already, so it can't take another.")
        self._tokens.retire(guest.token_hash, replace(guest, took_seat_of=owner.id))
        self.lobby.remove(guest)

    async def watch(self, token: str, after: str) -> pb.View:
        view = self.view(token)
        if view.version != after:
            return view
        seating = self._seating(token)
        await (seating[0] if seating else self.lobby).changes.wait()
        return self._view(token)

    def dismiss_watchers(self) -> None:
        """Answer every open `watch` now and every later one at once, so that the servers can stop."""
        self.lobby.changes.close()
        for runner in self.runners.values():
            runner.changes.close()

    def view(self, token: str) -> pb.View:
        """Return what a token's holder sees, and note that they are connected."""
        if seating := self._seating(token):
            seating[0].present.see(seating[1])
        else:
            self.lobby.present.see(self._tokens.player(token).id)
        return self._view(token)

    def answer(self, token: str, slot: Slot, forecast: float) -> float:
        runner, seat = self._require_seating(token)
        return runner.answer(seat, slot, forecast)

    def keep_draft(self, token: str, slot: Slot, draft: Draft) -> float:
        runner, seat = self._require_seating(token)
        return runner.keep_draft(seat, slot, draft)

    def bot_seats(self) -> Iterator[tuple[str, Game, Seat]]:
        """Yield the bot seats that are still to be played, each with its token and game."""
        self._services.see(BOT_SERVICE)
        for token, (runner, seat) in self._bot_seatings.items():
            if not runner.game.is_over and seat.number not in runner.game.withdrawals:
                yield token, runner.game, seat

    def withdraw(self, token: str, reason: str) -> None:
        if token not in self._bot_seatings:
            raise DeniedError("Only a bot can withdraw.")
        runner, seat = self._bot_seatings[token]
        runner.withdraw(seat, reason)

    def runner(self, number: int) -> GameRunner:
        if number not in self.runners:
            raise NotFoundError(f"There is no game {number}.")
        return self.runners[number]

    def player(self, player_id: str) -> Player:
        if player_id not in self.study.players:
            raise NotFoundError("No player has that id.")
        return self.study.players[player_id]

    def obey(self, command: Command) -> Reply:
        try:
            if command.action == "start" and (left_out := self.released_by_start):
                raise StateError(
                    f"This is the last team, so starting it would release the rest of the lobby ({left_out}) "
                    "for good. Give --release to do that, or raise the number of teams at /admin."
                )
            if command.action == "start" or command.action == "start_and_release":
                game = self.start_game()
            else:
                (runner := self.runner(command.game)).set_status(STATUS_AFTER[command.action])
                game = runner.game
        except WocbotsError as error:
            return Reply(False, str(error))
        return Reply(True, game.status_in_words())

    def start_game(self) -> Game:
        """Start a game with whoever is waiting, even if they are too few."""
        if reason := self.why_no_start:
            raise StateError(reason)
        return self._begin()

    def recruit(self, teams: int) -> None:
        if not 0 <= teams <= MOST_TEAMS:
            raise InputError(f"The number of teams is from 0 to {MOST_TEAMS}.")
        teams = max(teams, len(self.study.games))
        if teams == self.study.teams:
            raise StateError(f"The number of teams is {teams} already.")
        self._store.set_teams(teams)
        self.study.teams = teams

    def entered(self) -> Outcomes:
        """Read the entered outcomes afresh, since `wocbots game outcomes` may add to them at any time."""
        return self._store.outcomes() if self.study.settings.questions else {}

    def enter_outcome(self, question: int, outcome: bool | None) -> None:
        self.study.require_question(question)
        if self.entered().get(question) == outcome:
            raise StateError(f"Question {question} has that outcome already.")
        self._store.enter_outcomes({question: outcome})
        for runner in self.runners.values():
            runner.changes.notify()

    def new_token(self, player_id: str) -> str:
        """Return a new token for a player who has lost their browser. The old token stops working."""
        if (player := self.player(player_id)).took_seat_of:
            raise StateError(
                f"{player.label} has taken over another player's seat, and has none of their own."
            )
        return self._tokens.renew(player)

    def _seating(self, token: str) -> Seating | None:
        return self._bot_seatings.get(token) or self._seatings.get(self._tokens.player(token).id)

    def _require_seating(self, token: str) -> Seating:
        if not (seating := self._seating(token)):
            raise StateError("You have no seat in a game.")
        return seating

    def _view(self, token: str) -> pb.View:
        if not (seating := self._seating(token)):
            player = self._tokens.player(token)
            if player.released:
                return released_view(self.study, player.released)
            return lobby_view(self.study, self.lobby, player)
        runner, seat = seating
        if runner.game.is_over:
            return closing_view(self.study, runner.game, seat, self.entered())
        return turn_view(self.study, runner, seat, self.entered())

    def _form_teams(self) -> None:
        overdue = self.lobby.overdue  # read first, so that each of these players has had the chance of a team
        while self.study.is_recruiting and self._team_is_due():
            self._begin()
        if not self.study.is_recruiting:
            self.lobby.release(self.lobby.waiting, "full")
        self.lobby.release(overdue, "no_team")

    def _team_is_due(self) -> bool:
        recruiting, ready = self.study.settings.recruiting, self.lobby.ready
        if not ready or not self.study.settings.team.people:
            return False
        if recruiting.fill_with_simulated and not self.lobby.seconds_left(ready[0]):
            return True
        return recruiting.start == "when_full" and not self.lobby.needed

    def _begin(self) -> Game:
        settings, number = self.study.settings, len(self.study.games) + 1
        rng = np.random.default_rng(None if settings.seed is None else [settings.seed, number])
        # A team that was stopped, or lost its bot, leaves its treatment to be assigned again.
        assigned = [played_treatment(game) for game in self.study.games.values() if game.status != "stopped"]
        treatment = assign(settings.bots.treatments, assigned, rng)
        players = self.lobby.next_team
        plan = draw_plan(settings, treatment, {player.id: player.kind for player in players}, rng)
        game = Game(number, settings, plan, self._clock(), report_key=secrets.token_urlsafe(16))
        self._store.add_game(game)
        self.study.games[number] = game
        self._run(game)
        self.lobby.remove(*players)
        log.info("game began", extra={"team": game.name, "treatment": treatment, "players": len(players)})
        if self.lacks_bot_service:
            log.warning("no bot service is connected; start one with `wocbots serve bot`")
        return game

    def _run(self, game: Game) -> None:
        runner = self.runners[game.number] = GameRunner(game, self._store, self._clock)
        for seat in game.plan.seats:
            if seat.kind == "bot":
                self._bot_seatings[secrets.token_urlsafe(24)] = runner, seat
            elif seat.player:
                self._seatings[seat.player] = runner, seat
