from itertools import pairwise

import numpy as np
import pytest
from pytest import approx

from wocbots.crowd.models.network import BLOCK, Layer, Network

PLAIN = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "silu": lambda x: x / (1 + np.exp(-x))}


def one_fold(network, fold, inputs):
    signal = inputs.astype(np.float64)
    for depth, layer in enumerate(network.layers):
        signal = PLAIN[network.activation](signal) if depth else signal
        signal = signal @ layer.weights[fold] + layer.biases[fold]
    return signal[:, 0]


@pytest.mark.parametrize("activation", PLAIN)
@pytest.mark.parametrize("widths", [(1, 1, 1), (37, 16, 1), (5, 8, 4, 1)])
@pytest.mark.parametrize("folds", [1, 3])
def test_the_log_odds_are_the_mean_of_each_folds_own_network(activation, widths, folds):
    random = np.random.default_rng(0)

    def draw(*shape):
        return random.normal(0, 0.5, shape).astype(np.float32)

    layers = tuple(Layer(draw(folds, ins, outs), draw(folds, 1, outs)) for ins, outs in pairwise(widths))
    network = Network(layers, activation)
    for rows in (1, BLOCK, 2 * BLOCK + 5):
        inputs = draw(rows, network.width)
        expected = np.mean([one_fold(network, fold, inputs) for fold in range(folds)], axis=0)
        for laid_out in (inputs, np.asfortranarray(inputs)):
            assert np.abs(network.log_odds(laid_out) - expected).max() == approx(0, abs=1e-5)
