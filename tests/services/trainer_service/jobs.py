"""Jobs for a trainer, and a way to compare what comes back."""

from dataclasses import replace

import numpy as np

from wocbots.learners.networks.job import Job, NetworkSpec, Schedule
from wocbots.targets.multiclass import Multiclass
from wocbots.targets.tweedie import Tweedie

OTHER_TARGETS = Multiclass(3), Tweedie(centre=2, spread=3)
ENDLESS = 300_000  # steps; minutes of work


def job(rows=200, columns=6, agents=3, steps=20, hidden=(8,)):
    random = np.random.default_rng(0)
    inputs = random.standard_normal((rows, columns), np.float32)
    return Job(
        specs=tuple(NetworkSpec(np.arange(2 + seed % 3), hidden, seed) for seed in range(agents)),
        schedule=Schedule("relu", "adamw", steps, batch=16, learning_rate=0.01, weight_decay=0.1, seed=1),
        inputs=inputs,
        labels=(inputs[:, 0] + random.logistic(size=rows) > 0).astype(float),
        offsets=np.zeros(rows),
        weights=np.ones((agents, rows), np.float32),
        folds=(np.arange(rows) % 3).astype(np.int8),
        copies=3,
    )


def job_for(target):
    labels = target.encode(np.digitize((plain := job()).inputs[:, 0], [-0.5, 0.5]))
    return replace(plain, labels=labels, offsets=np.zeros(labels.shape), target=target)


def weights_of(networks):
    layers = [layer for network in networks for layer in network.layers]
    return np.concatenate([each.ravel() for layer in layers for each in (layer.weights, layer.biases)])
