"""Whole games among simulated players, with no clock and no network."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import numpy as np
import pandas as pd

from wocbots.data.arrays import Bools, Floats
from wocbots.errors import InputError, did_you_mean
from wocbots.games.bots.simulated import NOISE, SimulatedPlayer, draw_player
from wocbots.games.bots.strategies import GAMMA, STRATEGIES, Bot, train_bot
from wocbots.games.bots.vae import CollapsedError
from wocbots.games.bots.vae_training import fit_vae
from wocbots.games.records import NO_BOT, Phase, SeatRecord, records_frame
from wocbots.games.world import (
    GROUP_SIZES,
    INTERACTION_ROUNDS,
    TRAINING_ROUNDS,
    World,
    assign_indicators,
    draw_world,
)

TREATMENTS = (*STRATEGIES, NO_BOT)
# Made-up dates, so that the report's models have the same structure as in a real study.
FIRST_DAY, TEAMS_A_DAY = date(2000, 1, 1), 6


@dataclass(frozen=True)
class Design:
    """How a simulated study is set up. The defaults are the paper's study."""

    teams: int = 30
    treatments: tuple[str, ...] = ("vae", "random")
    group_sizes: tuple[int, ...] = GROUP_SIZES
    training_rounds: int = TRAINING_ROUNDS
    interaction_rounds: int = INTERACTION_ROUNDS
    bots: int = 1
    extra_seats: bool = False
    gamma: float = GAMMA
    noise: float = NOISE
    missing: float = 0.0  # the chance that any one answer is missed
    bounded: bool = False

    def __post_init__(self) -> None:
        if unknown := [name for name in self.treatments if name not in TREATMENTS]:
            raise InputError(f'There is no treatment "{unknown[0]}". {did_you_mean(unknown[0], TREATMENTS)}')
        if not np.isfinite([self.gamma, self.noise, self.missing]).all():
            raise InputError("Gamma, the noise and the share of missing answers must be finite numbers.")
        if self.bots > sum(self.group_sizes) and not self.extra_seats:
            raise InputError(
                f"There are more bots ({self.bots}) than players' places ({sum(self.group_sizes)}). "
                "Use fewer bots, or give them extra seats."
            )


@dataclass(frozen=True)
class SimulatedTeam:
    world: World
    players: list[SimulatedPlayer]
    firsts: Floats  # (rounds, players), NaN where missed


@dataclass(frozen=True)
class SimulatedStudy:
    records: pd.DataFrame
    collapsed: dict[str, str]
    """By team: why its VAE was not played. Such a team played without a bot, and its treatment says so."""


def draw_team(design: Design, rng: np.random.Generator) -> SimulatedTeam:
    """Draw a team with all its first forecasts, which no bot or team-mate affects."""
    rounds = np.arange(1, design.training_rounds + design.interaction_rounds + 1)
    world = draw_world(len(rounds), rng)
    draw = partial(draw_player, rng=rng, noise=design.noise, bounded=design.bounded)
    indicators = assign_indicators(design.group_sizes, rng)
    players = [draw(indicator, training_rounds=design.training_rounds) for indicator in indicators]
    firsts = [each.forecasts(rounds, world.readings[each.indicator], rng) for each in players]
    return SimulatedTeam(world, players, _with_gaps(np.column_stack(firsts), design.missing, rng))


def simulate_study(design: Design, seed: int = 0) -> SimulatedStudy:
    """Play a study. A team's game does not depend on how many teams follow it."""
    frames, collapsed = [], {}
    for number, treatment in enumerate(_assign(design, np.random.default_rng(seed))):
        rng = np.random.default_rng([seed, number + 1])
        name, team = f"team-{number + 1:02}", draw_team(design, rng)
        try:
            bots = _train_bots(treatment, team, design)
        except CollapsedError as error:
            bots, treatment, collapsed[name] = [], NO_BOT, str(error)
        day = FIRST_DAY + timedelta(number // TEAMS_A_DAY)
        interaction = _interact(team, bots, design, rng)
        frames.append(records_frame(_records(name, day, treatment, team, interaction)))
    return SimulatedStudy(pd.concat(frames, ignore_index=True), collapsed)


def _assign(design: Design, rng: np.random.Generator) -> list[str]:
    """Return each team's treatment, from shuffled blocks that hold each treatment once."""
    blocks = [rng.permutation(design.treatments) for _ in range(design.teams)]
    return [str(treatment) for treatment in np.concatenate(blocks)[: design.teams]]


def _train_bots(treatment: str, team: SimulatedTeam, design: Design) -> list[Bot]:
    if treatment not in STRATEGIES:
        return []
    fit = partial(fit_vae, sources=len(design.group_sizes))
    return [train_bot(treatment, team.firsts[: design.training_rounds], fit, design.gamma)] * design.bots


@dataclass(frozen=True)
class _Interaction:
    shown: Bools  # (players,)
    finals: Floats  # (interaction rounds, players)
    bot_forecasts: Floats  # (interaction rounds, bots)


def _interact(team: SimulatedTeam, bots: list[Bot], design: Design, rng: np.random.Generator) -> _Interaction:
    firsts, seats = team.firsts[design.training_rounds :], np.arange(len(team.players))
    shown = rng.permutation(seats) >= (0 if design.extra_seats else len(bots))
    finals, bot_forecasts = np.empty_like(firsts), np.empty((len(firsts), len(bots)))
    for row, answers in enumerate(firsts):
        bot_forecasts[row] = [bot.forecast(answers, rng) for bot in bots]
        for seat, player in enumerate(team.players):
            others = np.append(answers[shown & (seats != seat)], bot_forecasts[row])
            finals[row, seat] = player.revise(answers[seat], others)
    return _Interaction(shown, _with_gaps(finals, design.missing, rng), bot_forecasts)


def _with_gaps(answers: Floats, missing: float, rng: np.random.Generator) -> Floats:
    return np.where(rng.uniform(size=answers.shape) < missing, np.nan, answers)


def _records(
    name: str, day: date, treatment: str, team: SimulatedTeam, interaction: _Interaction
) -> Iterator[SeatRecord]:
    world, training_rounds = team.world, len(team.firsts) - len(interaction.finals)
    of_team = partial(SeatRecord, team=name, date=day.isoformat(), treatment=treatment)
    for row, firsts in enumerate(team.firsts):
        training, later = row < training_rounds, row - training_rounds
        phase: Phase = "training" if training else "interaction"
        record = partial(of_team, round=row + 1, phase=phase, outcome=int(world.rained[row]))
        for seat, player in enumerate(team.players):
            yield record(
                seat=seat + 1,
                player=f"simulated-{seat + 1}",
                kind="simulated",
                shown=training or bool(interaction.shown[seat]),
                indicator=player.indicator,
                reading=world.readings[player.indicator][row],
                z_score=world.z_scores[player.indicator][row],
                first=firsts[seat],
                final=None if training else interaction.finals[later, seat],
            )
        if not training:
            for seat, forecast in enumerate(interaction.bot_forecasts[later], start=len(firsts) + 1):
                yield record(seat=seat, player=treatment, kind="bot", first=forecast, final=forecast)
