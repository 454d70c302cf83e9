"""The seats that the game plays itself: simulated players and WoC-Bots agents.

They see what a person in the seat would see, and answer the same again after a restart.
"""

import numpy as np

from wocbots.data.arrays import Floats
from wocbots.games.bots.agent import AgentPlayer
from wocbots.games.bots.simulated import SimulatedPlayer, draw_player
from wocbots.games.rules.game import Game
from wocbots.games.rules.plan import Seat


class BuiltInPlayers:
    def __init__(self, game: Game) -> None:
        self._game = game
        self._players: dict[Seat, AgentPlayer | SimulatedPlayer] = {}
        for seat in game.players:
            if seat.kind == "agent" and not seat.player:
                self._players[seat] = AgentPlayer()
            elif seat.kind == "simulated" and seat.indicator:
                rng, rounds = np.random.default_rng(seat.seed), game.settings.training_rounds
                self._players[seat] = draw_player(seat.indicator, rng, training_rounds=rounds)

    def answers(self) -> dict[Seat, float]:
        """Return the answers that the built-in seats still owe in this stage."""
        return {seat: self._answer(seat) for seat in self._game.awaited() if seat in self._players}

    def _answer(self, seat: Seat) -> float:
        player, step = self._players[seat], self._game.step
        reading = self._reading(seat, step.round)
        if isinstance(player, AgentPlayer):
            self._teach_past_rounds(player, seat)
            first = player.forecast(reading)
        else:
            first = player.forecast(step.round, reading, np.random.default_rng([seat.seed, step.round]))
        return first if step.stage == "first" else player.revise(first, self._others(seat, step.round))

    def _teach_past_rounds(self, agent: AgentPlayer, seat: Seat) -> None:
        for number in range(agent.rounds_learned + 1, self._game.step.round):
            others = self._others(seat, number) if number > self._game.settings.training_rounds else None
            agent.learn(self._reading(seat, number), self._game.plan.weather[number - 1].rained, others)

    def _reading(self, seat: Seat, round_number: int) -> float:
        reading = self._game.reading(seat, round_number)
        assert reading is not None, "only the weather game has built-in players"
        return reading

    def _others(self, seat: Seat, round_number: int) -> Floats:
        return self._game.firsts(self._game.seen_by(seat, round_number), round_number)
