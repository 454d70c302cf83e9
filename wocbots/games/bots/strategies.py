"""The bot's three strategies. Each answers one round at a time, from the players' first forecasts alone.

    bot = train_bot("vae", training, fit_vae)      # training: (rounds, players), NaN where missing
    bot.forecast(firsts, rng)                      # firsts: (players,), in the same order

Bots keep no state, so one that is trained again after a restart, with the same seeds, answers the same.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, get_args

import numpy as np
from scipy.special import softmax

from wocbots.data.arrays import Bools, Floats, Ints, logit, sigmoid
from wocbots.games.bots.factors import Factors, fit_factors, regroup
from wocbots.games.bots.vae import UNPLACED, Vae, after_burn_in, largest_first

Strategy = Literal["vae", "random", "sources"]
"""The paper's VAE bot, its random control, and ours that counts each source once."""
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
USE_A_VAE: tuple[Strategy, ...] = ("vae", "sources")
GAMMA = 2.0
MARGIN = 0.02  # how far a team's mean forecast is kept from 0 and 1
# An indicator is bounded, so its factor is taken to be uniform. These values of it have a variance of about 1.
LEVELS = np.linspace(-1, 1, 21) * np.sqrt(3)


class Bot(Protocol):
    @property
    def clusters(self) -> Ints:
        """Return each player's cluster, numbered from the largest. Empty if the bot looks for no sources."""

    def forecast(self, firsts: Floats, rng: np.random.Generator) -> float:
        """Return a probability, from one round's first forecasts: shape (players,), NaN where missing."""


def train_bot(
    strategy: Strategy, training: Floats, fit: Callable[[Floats], Vae], gamma: float = GAMMA
) -> Bot:
    """Train a bot. `fit` is `vae_training.fit_vae` with its sources and seed bound, and may raise CollapsedError."""
    if strategy == "random":
        return RandomBot()
    vae = fit(training)
    return VaeBot(vae, gamma) if strategy == "vae" else SourcesBot.from_training(training, vae)


class RandomBot:
    clusters = np.zeros(0, int)

    def forecast(self, firsts: Floats, rng: np.random.Generator) -> float:
        return rng.uniform()


@dataclass(frozen=True)
class VaeBot:
    """The paper's bot: a new output of the decoder, placed nearer the small clusters than the large."""

    vae: Vae
    gamma: float = GAMMA

    @property
    def clusters(self) -> Ints:
        return self.vae.clusters

    @property
    def shares(self) -> Floats:
        """Return each player's share in the bot, with the shape (players,). The shares add up to 1."""
        return (cluster_weights(self.vae.sizes, self.gamma) / self.vae.sizes) @ self.vae.members

    @property
    def row(self) -> Floats:
        """Return the bot's own row of the decoder, with the shape (units,)."""
        return self.shares @ self.vae.decoder

    def forecast(self, firsts: Floats, rng: np.random.Generator) -> float:
        return self.decode(rng.normal(*self.vae.encode(firsts)))

    def decode(self, latent: Floats) -> float:
        score = self.row @ latent + self.shares @ self.vae.decoder_bias
        return float(np.clip(self.shares @ (self.vae.means + score * self.vae.deviations), 0, 1))


def cluster_weights(sizes: Ints, gamma: float) -> Floats:
    """Return a weight for each cluster, proportional to 1 / size^gamma (the paper's equation 5)."""
    log_weights = -gamma * np.log(sizes)
    return np.exp(log_weights - np.logaddexp.reduce(log_weights))


@dataclass(frozen=True)
class SourcesBot:
    """A bot that counts each source's evidence once, however many players repeat it, and however boldly.

    It starts from the VAE's clusters, and fits a factor to each. In a round it estimates the factors from those who
    answered, and adds them to the log-odds of the team's mean forecast, all at the team's typical loading.
    """

    means: Floats  # (placed,) each player's mean forecast in training
    placed: Bools  # (players,)
    factors: Factors  # of the placed players

    @classmethod
    def from_training(cls, training: Floats, vae: Vae) -> "SourcesBot":
        placed = vae.clusters != UNPLACED
        departures = (after_burn_in(training) - vae.means)[:, placed]
        clusters = regroup(departures, vae.clusters[placed])
        return cls(vae.means[placed], placed, fit_factors(departures, clusters))

    @property
    def clusters(self) -> Ints:
        clusters = np.full(len(self.placed), UNPLACED)
        clusters[self.placed] = largest_first(self.factors.clusters)
        return clusters

    def forecast(self, firsts: Floats, rng: np.random.Generator) -> float:
        base = np.clip(self.means.mean(), MARGIN, 1 - MARGIN)
        pull, precision = self.factors.likelihood(firsts[self.placed] - self.means)
        likelihood = softmax(np.outer(pull, LEVELS) - np.outer(precision, LEVELS**2) / 2, axis=1)
        log_odds_a_unit = self.factors.typical / (base * (1 - base))
        return float(sigmoid(logit(base) + log_odds_a_unit * (likelihood @ LEVELS).sum()))
