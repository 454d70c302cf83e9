"""What is settled when a game begins: its treatment, who sits where, and the weather of every round."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from wocbots.games.records import NO_BOT, SeatKind
from wocbots.games.rules.settings import StudySettings
from wocbots.games.world import assign_indicators, draw_world


@dataclass(frozen=True)
class Seat:
    number: int
    kind: SeatKind
    place: int  # The number that the others see. A bot in a player's place has that player's number.
    seed: int
    indicator: str | None = None
    player: str | None = None
    """The id of the player who joined to take the seat. None if the service or a bot plays it."""


@dataclass(frozen=True)
class Weather:
    readings: dict[str, float]
    z_scores: dict[str, float]
    rained: bool


@dataclass(frozen=True)
class GamePlan:
    treatment: str
    seats: tuple[Seat, ...]
    weather: tuple[Weather, ...]  # one for each round, or none in a study with its own questions


def assign(treatments: Sequence[str], so_far: Iterable[str], rng: np.random.Generator) -> str:
    """Draw a treatment from what is left of the current block, which holds each one as often as it is listed."""
    shares, assigned = Counter(treatments), Counter(so_far)
    block = 1 + min(assigned[name] // share for name, share in shares.items())
    left = Counter({name: block * share for name, share in shares.items()}) - assigned
    return str(rng.choice(list(left.elements())))


def draw_plan(
    settings: StudySettings, treatment: str, players: dict[str, SeatKind], rng: np.random.Generator
) -> GamePlan:
    """Draw a game's plan. In the weather game, simulated players take any seats that `players` leave empty."""
    weather = () if settings.questions else _draw_weather(settings.all_rounds, rng)
    occupants: list[tuple[str | None, SeatKind]] = list(players.items())
    indicators: Sequence[str | None] = [None] * len(occupants)
    if weather:
        occupants += [(None, "agent")] * settings.team.agents
        occupants += [(None, "simulated")] * (settings.team.size - len(occupants))
        indicators = assign_indicators(settings.team.groups, rng)
    bots = 0 if treatment == NO_BOT else settings.bots.count
    occupants += [(None, "bot")] * bots
    places = _assign_places(len(indicators), bots, settings.bots.extra_seats, rng)
    seats = (
        Seat(number, kind, place, int(rng.integers(2**31)), indicator, player)
        for number, ((player, kind), place, indicator) in enumerate(
            zip(occupants, places, [*indicators, *[None] * bots], strict=True), start=1
        )
    )
    return GamePlan(treatment, tuple(seats), weather)


def _assign_places(players: int, bots: int, extra_seats: bool, rng: np.random.Generator) -> list[int]:
    """Return the players' places and then the bots', shuffled so that a place gives no bot away."""
    replaced = 0 if extra_seats else min(bots, players)
    places: list[int] = (1 + rng.permutation(players + bots - replaced)).tolist()
    return places + [int(place) for place in rng.choice(places[:players], replaced, replace=False)]


def _draw_weather(rounds: int, rng: np.random.Generator) -> tuple[Weather, ...]:
    world = draw_world(rounds, rng)
    return tuple(
        Weather(
            {name: float(values[row]) for name, values in world.readings.items()},
            {name: float(values[row]) for name, values in world.z_scores.items()},
            bool(world.rained[row]),
        )
        for row in range(rounds)
    )
