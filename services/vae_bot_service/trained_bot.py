"""A trained bot, from the wire's messages."""

import asyncio
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from wocbots.crowd.limits import require_within
from wocbots.data.arrays import Floats
from wocbots.errors import InputError, did_you_mean
from wocbots.games.bots.strategies import STRATEGIES, Bot, train_bot
from wocbots.games.bots.vae_training import fit_vae
from wocbots.v1 import game_pb2 as pb

MOST_PLAYERS = 300
MOST_ROUNDS = 1000

_TRAINER = ThreadPoolExecutor(1)  # off the event loop, so that other teams' bots answer meanwhile


@dataclass(frozen=True)
class TrainedBot:
    bot: Bot
    seed: int
    clusters: list[int]

    def forecast(self, round_number: int, firsts: Floats) -> float:
        """Return a forecast that is seeded by the round, so that a restart changes nothing."""
        return self.bot.forecast(firsts, np.random.default_rng([self.seed, round_number]))


async def train(recipe: pb.BotRecipe, training: Floats) -> TrainedBot:
    """Train a bot on another thread. Raises CollapsedError if the VAE learns nothing."""
    return await asyncio.wrap_future(_TRAINER.submit(_train, recipe, training))


def as_table(rounds: Sequence[pb.Forecasts], players: int) -> Floats:
    """Check the forecasts and return them as an array (rounds, players), with NaN where one was missed."""
    require_within(len(rounds), MOST_ROUNDS, "rounds", "Send fewer.")
    require_within(players, MOST_PLAYERS, "players", "Split the team.")
    if any(len(each.values) != players for each in rounds):
        raise InputError(
            f"Every round needs a forecast from each of the {players} players. Give NaN for one missed."
        )
    table = np.array([each.values for each in rounds], float).reshape(len(rounds), players)
    if ((table < 0) | (table > 1)).any():
        raise InputError("A forecast is a probability from 0 to 1, or NaN if it was missed.")
    return table


def _train(recipe: pb.BotRecipe, training: Floats) -> TrainedBot:
    if (strategy := recipe.strategy) not in STRATEGIES:
        raise InputError(f'There is no strategy "{strategy}". {did_you_mean(strategy, STRATEGIES)}')
    if not math.isfinite(recipe.gamma):
        raise InputError("Gamma must be a finite number. The paper's is 2.")
    fit = partial(fit_vae, sources=recipe.sources, seed=recipe.seed)
    bot = train_bot(strategy, training, fit, recipe.gamma)
    return TrainedBot(bot, recipe.seed, bot.clusters.tolist())
