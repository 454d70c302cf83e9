"""Training every agent and fold of a job at once, as batched matrix products."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wocbots.crowd.network import Layer, Network
from wocbots.errors import InputError
from wocbots.training.job import Blueprint, Job, Schedule

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "silu": functional.silu,
}
OUTPUTS = 2  # a softmax over no and yes, as in the paper


def train(job: Job, device: str = "cpu", on_step: Callable[[int], None] = lambda step: None) -> list[Network]:
    place = find_device(device)
    stack = Stack(job, place)
    inputs, labels, offsets, weights = (
        torch.tensor(array, dtype=torch.float32, device=place)
        for array in (job.inputs, job.labels, job.offsets, job.weights)
    )
    in_training = torch.tensor(job.folds != np.arange(job.copies)[:, None], device=place)
    optimiser = optimiser_for(stack.parameters, job.schedule)
    for step, rows in enumerate(batches(len(labels), job.schedule, place)):
        optimiser.param_groups[0]["lr"] = learning_rate(job.schedule, step)
        log_odds = stack.log_odds(inputs[rows]) + offsets[rows]
        counted = weights[:, None, rows] * in_training[:, rows]
        optimiser.zero_grad()
        # The slope of each network's mean log loss; it is cheaper to write down than to have torch derive it.
        log_odds.backward((log_odds.detach().sigmoid() - labels[rows]) * counted / len(rows))  # type: ignore[no-untyped-call]
        optimiser.step()
        on_step(step)
    return stack.networks()


def find_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, RuntimeError) as error:
        raise InputError(
            f'Torch can\'t use the device "{name}" on this machine. Use "cpu" or "auto".'
        ) from error


def batches(rows: int, schedule: Schedule, device: torch.device) -> Iterator[Tensor]:
    """The rows of each step, epoch after shuffled epoch."""
    random = np.random.default_rng(schedule.seed)
    size = min(schedule.batch, rows)
    epochs = [random.permutation(rows) for _ in range(-(-schedule.steps * size // rows))]
    return iter(torch.tensor(np.concatenate(epochs)[: schedule.steps * size], device=device).view(-1, size))


def learning_rate(schedule: Schedule, step: int) -> float:
    return schedule.learning_rate * min(1, 2 * (1 - step / schedule.steps))


def optimiser_for(parameters: list[Tensor], schedule: Schedule) -> torch.optim.Optimizer:
    if schedule.optimiser == "sgd":
        return torch.optim.SGD(parameters, momentum=0.9)
    decay = schedule.weight_decay if schedule.optimiser == "adamw" else 0
    return torch.optim.AdamW(parameters, weight_decay=decay, fused=True)


def widths(blueprint: Blueprint) -> list[int]:
    return [len(blueprint.inputs), *blueprint.hidden, OUTPUTS]


def first_weights(blueprint: Blueprint, copies: int) -> list[Tensor]:
    """Each layer's starting weights (copies, inputs, outputs), which depend on the agent's seed alone."""
    random = np.random.default_rng(blueprint.seed)
    drawn = [random.uniform(-1, 1, (copies, n, m)) / np.sqrt(n) for n, m in pairwise(widths(blueprint))]
    return [torch.tensor(weights, dtype=torch.float32) for weights in drawn]


class Stack:
    """All of a job's networks, padded with zeros to one size. No slope reaches the padding, so it stays zero."""

    def __init__(self, job: Job, device: torch.device) -> None:
        self._job = job
        sizes = np.max([widths(blueprint) for blueprint in job.blueprints], axis=0).tolist()
        count = len(job.blueprints)
        weights = [torch.zeros(count, job.copies, m, n) for n, m in pairwise(sizes)]
        columns = torch.full(
            (count, sizes[0]), job.inputs.shape[1]
        )  # one past the last, which `log_odds` zeroes
        for place, blueprint in enumerate(job.blueprints):
            columns[place, : len(blueprint.inputs)] = torch.tensor(blueprint.inputs)
            for padded, drawn in zip(weights, first_weights(blueprint, job.copies), strict=True):
                padded[place, :, : drawn.shape[2], : drawn.shape[1]] = drawn.mT
        self._columns = columns.to(device)
        self._weights = [each.to(device).requires_grad_() for each in weights]
        self._biases = [
            torch.zeros(count, job.copies, m, 1, device=device, requires_grad=True) for m in sizes[1:]
        ]
        self.parameters = self._weights + self._biases

    def log_odds(self, inputs: Tensor) -> Tensor:
        """(agents, copies, rows) for one batch of the job's inputs (rows, inputs)."""
        own = functional.embedding(self._columns, functional.pad(inputs.T, (0, 0, 0, 1)).contiguous())
        first, *later = zip(self._weights, self._biases, strict=True)
        # An agent's copies read the same inputs, so their first layers make one wide product.
        signal = torch.baddbmm(first[1].flatten(1, 2), first[0].flatten(1, 2), own).view(
            *first[0].shape[:3], -1
        )
        for weights, biases in later:
            signal = weights @ ACTIVATIONS[self._job.schedule.activation](signal) + biases
        no, yes = signal.unbind(dim=2)
        return yes - no

    def networks(self) -> list[Network]:
        weights = [each.detach().cpu().numpy().swapaxes(2, 3) for each in self._weights]
        biases = [each.detach().cpu().numpy().swapaxes(2, 3) for each in self._biases]
        networks = []
        for place, blueprint in enumerate(self._job.blueprints):
            *hidden, last = (
                Layer(weights[depth][place, :, :n, :m].copy(), biases[depth][place, :, :, :m].copy())
                for depth, (n, m) in enumerate(pairwise(widths(blueprint)))
            )
            yes_less_no = Layer(np.diff(last.weights), np.diff(last.biases))
            networks.append(Network((*hidden, yes_less_no), self._job.schedule.activation))
        return networks
