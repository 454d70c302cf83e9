"""A fitted linear VAE of a team's forecasts, as plain arrays. `wocbots.games.bots.vae_training.fit_vae` makes one."""

from dataclasses import dataclass

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.errors import StateError

UNPLACED = -1  # the cluster of a player whose answers were too few, or all the same


class CollapsedError(StateError):
    """The VAE learned nothing about the team, so a bot built on it would say the same in every round."""


@dataclass(frozen=True)
class Vae:
    """A fitted VAE. Players keep the order of the training columns, and an unplaced player's weights are zero."""

    means: Floats  # (players,) each player's mean forecast in training
    deviations: Floats  # (players,) and its standard deviation
    encoder: Floats
    """Weights (players + 1, units) from standardised forecasts to the latent mean. The last row is the bias."""
    spread_encoder: Floats  # (players + 1, units) the same, to the latent log-variance
    decoder: Floats  # (players, units) from the latent to standardised forecasts
    decoder_bias: Floats  # (players,)
    clusters: Ints  # (players,) from 0, the largest cluster first, or UNPLACED
    units_in_use: int
    beyond_chance: bool
    """False if players who answered at random would move together as much, so that the clusters are a guess."""

    @property
    def members(self) -> Bools:
        """Return who is in each cluster, with the shape (clusters, players)."""
        return self.clusters == np.arange(self.clusters.max() + 1)[:, None]

    @property
    def sizes(self) -> Ints:
        """Return the size of each cluster, the largest first."""
        return self.members.sum(axis=1)

    def encode(self, forecasts: Floats) -> tuple[Floats, Floats]:
        """Return the latent's mean and standard deviation, (units,) each, for one round's forecasts, (players,).

        A missing forecast (NaN) counts as that player's mean.
        """
        inputs = np.append(np.nan_to_num((forecasts - self.means) / self.deviations), 1)
        return inputs @ self.encoder, np.exp(inputs @ self.spread_encoder / 2)


def largest_first(clusters: Ints) -> Ints:
    """Return the same clusters, numbered from the largest."""
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]


def after_burn_in(training: Floats) -> Floats:
    """Return the training rounds, (rounds, players), without the first eleventh: the paper's 10 of 110."""
    return training[len(training) // 11 :]
