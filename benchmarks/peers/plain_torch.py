"""A job's networks trained the ordinary way: one at a time, with torch's modules, autograd and optimisers."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from wocbots.learners.networks.batched import learning_rate, rows_of_steps
from wocbots.learners.networks.job import Job, NetworkSpec
from wocbots.learners.networks.stack import first_weights

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "silu": nn.SiLU}


def one_at_a_time(job: Job) -> list[Callable[[np.ndarray], np.ndarray]]:
    """For each spec, a function from its inputs to each copy's log-odds."""

    def by_fold(copies: list[nn.Module]) -> Callable[[np.ndarray], np.ndarray]:
        return lambda inputs: np.array(
            [copy(torch.tensor(inputs)).diff()[:, 0].detach().numpy() for copy in copies]
        )

    return [
        by_fold([_train(job, place, copy) for copy in range(job.copies)]) for place in range(len(job.specs))
    ]


def _train(job: Job, place: int, copy: int) -> nn.Module:
    schedule, spec = job.schedule, job.specs[place]
    network = _network(spec, job, copy)
    inputs, labels, offsets, counted = (
        torch.tensor(array, dtype=torch.float32)
        for array in (
            job.inputs[:, spec.inputs],
            job.labels,
            job.offsets,
            job.weights[place] * (job.folds != copy),
        )
    )
    optimiser = {
        "adam": lambda: torch.optim.Adam(network.parameters()),
        "adamw": lambda: torch.optim.AdamW(network.parameters(), weight_decay=schedule.weight_decay),
        "sgd": lambda: torch.optim.SGD(network.parameters(), momentum=0.9),
    }[schedule.optimiser]()
    for step, rows in enumerate(rows_of_steps(len(labels), schedule)):
        optimiser.param_groups[0]["lr"] = learning_rate(schedule, step)
        optimiser.zero_grad()
        log_odds = network(inputs[rows]).diff()[:, 0] + offsets[rows]
        nn.functional.binary_cross_entropy_with_logits(log_odds, labels[rows], counted[rows]).backward()
        optimiser.step()
    return network


def _network(spec: NetworkSpec, job: Job, copy: int) -> nn.Module:
    layers: list[nn.Module] = []
    for weights in first_weights(spec, job.copies):
        linear = nn.Linear(weights.shape[2], weights.shape[1])
        linear.load_state_dict({"weight": weights[copy], "bias": torch.zeros(weights.shape[1])})
        layers += [linear, ACTIVATIONS[job.schedule.activation]()]
    return nn.Sequential(*layers[:-1])
