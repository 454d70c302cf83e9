"""Play two studies into the current folder, on a clock that is wound by hand. The imports are the latest release's."""

import random
import secrets
import tomllib
from contextlib import suppress
from pathlib import Path

from game_service.controller import StudyController
from game_service.signup import Signup
from wocbots.errors import StateError
from wocbots.games.rules.game import Slot
from wocbots.games.rules.settings import parse_settings
from wocbots.games.study_file import hosting_study

WEATHER = """
seed = 3
team = { groups = [3, 2], simulated = 1, agents = 1 }
rounds = { training = 5, interaction = 3 }
bots.treatments = ["random"]
timers.lobby = 30
recruiting.teams = 3
"""
QUESTIONS = """
seed = 4
team.groups = [3]
bots.treatments = ["none"]
payments = { currency = "EUR", base = 6.5, bonuses = [3, 1] }
questions = [
    { text = "Warm-up?", outcome = true, training = true }, { text = "Launch by May?" }, { text = "Rain?" },
]
"""


def play(path, toml, people):
    """The third person never answers, the second team's bot withdraws, and a seventh person finds no team."""
    now, draw = [1.75e9], random.Random(0)
    with hosting_study(path, parse_settings(tomllib.loads(toml), path.name)) as store:
        host = StudyController(store, lambda: now[0])
        list(host.bot_seats())
        tokens = [secrets.token_urlsafe() for _ in range(people)]
        for number, token in enumerate(tokens):
            ids = {"prolific_pid": f"pid{number}", "study_id": "s1", "session_id": f"session{number}"}
            host.enter(token, Signup(name=f"Player {number}", **ids), "person")
        while not host.study.games or not all(game.is_over for game in host.study.games.values()):
            now[0] += 1
            bots = list(host.bot_seats())
            for token in [*tokens, *(token for token, _, _ in bots)]:
                turn = host.view(token).turn
                if turn.asked and token != tokens[2]:
                    with suppress(StateError):
                        host.answer(token, Slot(turn.seat, turn.round, turn.stage), round(draw.random(), 2))
            for token, game, _ in bots:
                if game.number == 2 and not game.is_over and game.step.round == 7:
                    host.withdraw(token, "Its VAE collapsed.")
            host.tick()
        if host.study.settings.questions:
            store.enter_outcomes({2: True, 3: False})


def play_studies():
    play(Path("weather.study"), WEATHER, people=7)
    play(Path("questions.study"), QUESTIONS, people=3)
