"""Fitting the linear VAE that finds which players share a source, from their forecasts alone.

The paper gives the input, three latent units, and k-means on the output weights. The rest is ours: each player is
standardised, missing answers are masked out of the loss, both halves are linear, and there is a unit for each source.
The VAE has collapsed if under two players can be placed, or if no latent unit is in use.
"""

from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor
from torch.optim.adam import adam

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.errors import InputError
from wocbots.games.bots.vae import UNPLACED, CollapsedError, Vae, after_burn_in, largest_first

EPOCHS = 300
ADAM: dict[str, Any] = {"lr": 0.03, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}
FEWEST_ANSWERS = 3
SMALLEST_DEVIATION = 1e-6
# Players who copy each other exactly would drive the noise, and with it the loss, to minus infinity.
SMALLEST_NOISE = 1e-3
# The usual test for an active unit: its posterior mean varies this much from one input to the next.
VARIANCE_IN_USE = 0.01


def fit_vae(training: Floats, sources: int = 3, seed: int = 0) -> Vae:
    """Fit to every training round: shape (rounds, players), NaN where missing. The burn-in is dropped here.

    There are as many latent units and clusters as `sources`, or fewer if fewer players can be placed.
    Raises CollapsedError, with a message for the researcher, when nothing can be learned.
    """
    if sources < 1:
        raise InputError(f"The VAE needs at least one source, not {sources}. The paper's game has 3.")
    forecasts = after_burn_in(np.asarray(training, np.float64))
    placed = _placeable(forecasts)
    means, deviations = np.nanmean(forecasts[:, placed], axis=0), np.nanstd(forecasts[:, placed], axis=0)
    scores = (forecasts[:, placed] - means) / deviations
    network = _train(scores, units=min(sources, len(means)), seed=seed)
    decoder = _array(network.decoder)
    return Vae(
        means=_for_all(means, placed, 0.5),
        deviations=_for_all(deviations, placed, 1.0),
        encoder=_for_all(_array(network.encoder), np.append(placed, True), 0.0),
        spread_encoder=_for_all(_array(network.spread_encoder), np.append(placed, True), 0.0),
        decoder=_for_all(decoder, placed, 0.0),
        decoder_bias=_for_all(_array(network.decoder_bias), placed, 0.0),
        units_in_use=_units_in_use(network, scores),
        beyond_chance=_beyond_chance(scores),
        clusters=_for_all(cluster_rows(decoder, sources, seed), placed, UNPLACED).astype(int),
    )


def cluster_rows(rows: Floats, clusters: int, seed: int = 0) -> Ints:
    """Cluster the directions of the rows, (players, units), by k-means. Cluster 0 is the largest."""
    directions = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).round(6)
    clusters = min(clusters, len(np.unique(directions, axis=0)))
    return largest_first(KMeans(clusters, n_init=20, random_state=seed % 2**32).fit_predict(directions))


class _Network(torch.nn.Module):
    def __init__(self, players: int, units: int, seed: int) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        self.encoder = torch.nn.Parameter(0.1 * torch.randn(players + 1, units, generator=generator))
        self.spread_encoder = torch.nn.Parameter(torch.zeros(players + 1, units))
        self.decoder = torch.nn.Parameter(0.1 * torch.randn(players, units, generator=generator))
        self.decoder_bias = torch.nn.Parameter(torch.zeros(players))
        self.log_noise = torch.nn.Parameter(torch.zeros(()))

    def loss(self, inputs: Tensor, answered: Tensor) -> Tensor:
        """Return the negative evidence lower bound. It sums over players, as a mean would let the KL term win."""
        mean, log_variance = inputs @ self.encoder, inputs @ self.spread_encoder
        residual = inputs[:, :-1] - mean @ self.decoder.T - self.decoder_bias
        # With a linear decoder the expectation over latent samples has this closed form.
        squared_error = residual**2 + log_variance.exp() @ self.decoder.T**2
        noise = self.log_noise.exp() + SMALLEST_NOISE
        misfit = (answered * (squared_error / noise + noise.log())).sum()
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum()
        return (misfit + divergence) / (2 * len(inputs))


def _train(scores: Floats, units: int, seed: int) -> _Network:
    network = _Network(scores.shape[1], units, seed)
    inputs, answered = _inputs(scores), torch.as_tensor(~np.isnan(scores))
    weights: list[Tensor] = list(network.parameters())
    momenta, squares = ([torch.zeros_like(each) for each in weights] for _ in range(2))
    steps = [torch.zeros(()) for _ in weights]
    # The Adam class imports torch's compiler, which would keep a team waiting ten times as long as the fit.
    for _ in range(EPOCHS):
        gradients = list(torch.autograd.grad(network.loss(inputs, answered), weights))
        with torch.no_grad():
            adam(weights, gradients, momenta, squares, [], steps, amsgrad=False, maximize=False, **ADAM)
    return network


def _placeable(forecasts: Floats) -> Bools:
    """Return, for each player, whether they answered often enough and not always the same."""
    answers = [column[~np.isnan(column)] for column in forecasts.T]
    placed = np.array([len(each) >= FEWEST_ANSWERS and each.std() > SMALLEST_DEVIATION for each in answers])
    if placed.sum() < 2:
        raise CollapsedError(
            f"The VAE has nothing to learn from: {placed.sum()} of {len(placed)} players gave at least "
            f"{FEWEST_ANSWERS} training forecasts that were not all the same, and it needs two. "
            "Give the team more training rounds, or more time to answer."
        )
    return placed


def _units_in_use(network: _Network, scores: Floats) -> int:
    """Count the active units along the latent's principal axes, since a linear VAE may settle in any rotation."""
    latent = _array(_inputs(scores) @ network.encoder)
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(latent.T)))
    if not (in_use := int((variances > VARIANCE_IN_USE).sum())):
        raise CollapsedError(
            "The VAE collapsed: no latent unit is in use, because no players' training forecasts "
            "move together. Give the team more training rounds."
        )
    return in_use


def _beyond_chance(scores: Floats) -> bool:
    """Say whether the strongest shared pattern passes Marchenko and Pastur's bound for unrelated players."""
    rounds, players = scores.shape
    strongest = np.linalg.eigvalsh(np.corrcoef(np.nan_to_num(scores).T))[-1]
    return bool(strongest > (1 + np.sqrt(players / rounds)) ** 2)


def _inputs(scores: Floats) -> Tensor:
    with_ones = np.column_stack([np.nan_to_num(scores), np.ones(len(scores))])
    return torch.as_tensor(with_ones, dtype=torch.float32)


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().double().numpy()


def _for_all(rows: Floats | Ints, placed: Bools, others: float) -> Floats:
    """Return a row for every player: `rows` for the placed players, and `others` for the rest."""
    spread = np.full((len(placed), *rows.shape[1:]), others, np.float64)
    spread[placed] = rows
    return spread
