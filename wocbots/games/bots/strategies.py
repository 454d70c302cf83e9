"""The bot's three strategies. Each answers one round at a time, from the players' first forecasts alone.

    bot = train_bot("vae", training, fit_vae)      # training: (rounds, players), NaN where missing
    bot.forecast(firsts, rng)                      # firsts: (players,), in the same order

Bots keep no state, so one that is trained again after a restart, with the same seeds, answers the same.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, get_args

import numpy as np

from wocbots.games.bots.vae import Vae, after_burn_in
from wocbots.tables.arrays import Bools, Floats, Ints, logit, sigmoid

Strategy = Literal["vae", "random", "sources"]
"""The paper's VAE bot, its random control, and ours that counts each source once."""
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
GAMMA = 2.0
# One cluster's departure may carry the team's mean past 0 or 1, which must not count as certainty.
MARGIN = 0.02


class Bot(Protocol):
    def forecast(self, firsts: Floats, rng: np.random.Generator) -> float:
        """A probability, from one round's first forecasts: shape (players,), NaN where missing."""


def train_bot(
    strategy: Strategy, training: Floats, fit: Callable[[Floats], Vae], gamma: float = GAMMA
) -> Bot:
    """`fit` is `wocbots.games.bots.vae_training.fit_vae`, with sources and seed bound. It may raise CollapsedError."""
    if strategy == "random":
        return RandomBot()
    vae = fit(training)
    return VaeBot(vae, gamma) if strategy == "vae" else SourcesBot.from_training(training, vae)


class RandomBot:
    def forecast(self, firsts: Floats, rng: np.random.Generator) -> float:
        return rng.uniform()


@dataclass(frozen=True)
class VaeBot:
    """The paper's bot: a new output of the decoder, placed nearer the small clusters than the large."""

    vae: Vae
    gamma: float = GAMMA

    @property
    def shares(self) -> Floats:
        """(players,) each player's part in the bot. They add up to 1."""
        return (cluster_weights(self.vae.sizes, self.gamma) / self.vae.sizes) @ self.vae.members

    @property
    def row(self) -> Floats:
        """(units,) the bot's own row of the decoder."""
        return self.shares @ self.vae.decoder

    def forecast(self, firsts: Floats, rng: np.random.Generator) -> float:
        return self.decode(rng.normal(*self.vae.encode(firsts)))

    def decode(self, latent: Floats) -> float:
        score = self.row @ latent + self.shares @ self.vae.decoder_bias
        return float(np.clip(self.shares @ (self.vae.means + score * self.vae.deviations), 0, 1))


def cluster_weights(sizes: Ints, gamma: float) -> Floats:
    """The paper's equation 5: proportional to 1 / size^gamma."""
    log_weights = -gamma * np.log(sizes)
    return np.exp(log_weights - np.logaddexp.reduce(log_weights))


@dataclass(frozen=True)
class SourcesBot:
    """Adds up each cluster's evidence once, however many players repeat it."""

    means: Floats  # (players,) each player's mean forecast in training
    members: Bools  # (clusters, players)
    shared: Floats  # (clusters,) the share of a member's variance that the others in the cluster have too

    @classmethod
    def from_training(cls, training: Floats, vae: Vae) -> "SourcesBot":
        departures = after_burn_in(training) - vae.means
        shared = np.array([_shared_variance(departures[:, members]) for members in vae.members])
        # A cluster of one has no covariance, so it is taken to be as reliable as the others.
        typical = 0.5 if np.isnan(shared).all() else np.nanmean(shared)
        return cls(vae.means, vae.members, np.where(np.isnan(shared), typical, shared))

    def forecast(self, firsts: Floats, rng: np.random.Generator) -> float:
        base = self.means[self.members.any(axis=0)].mean()
        answers = (self.members & ~np.isnan(firsts)).sum(axis=1)
        departures = self.members @ np.nan_to_num(firsts - self.means) / np.maximum(answers, 1)
        reliability = answers * self.shared / (answers * self.shared + 1 - self.shared)
        evidence = logit(base + departures, MARGIN) - logit(base, MARGIN)
        return float(sigmoid(logit(base, MARGIN) + reliability @ evidence))


def _shared_variance(departures: Floats) -> float:
    """Mean covariance over mean variance, or NaN if no two members answered the same round."""
    answered, filled = (~np.isnan(departures)).astype(float), np.nan_to_num(departures)
    products, counts = filled.T @ filled, answered.T @ answered
    pairs = ~np.eye(len(counts), dtype=bool)
    if not counts[pairs].any():
        return np.nan
    covariance, variance = products[pairs].sum() / counts[pairs].sum(), products.trace() / counts.trace()
    return float(np.clip(covariance / variance, 0, 0.99))
