"""Training every agent and fold of a job at once, as batched matrix products."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from wocbots.crowd.models.network import Network
from wocbots.errors import InputError
from wocbots.learners.networks.job import Job, Schedule
from wocbots.learners.networks.stack import Stack

log = logging.getLogger(__name__)

CPU_STACK = 32  # agents in one product; the signals of more would not stay in the processor's cache
GROUP_STEPS = 16  # steps whose batches are gathered at once, and which a stack takes while it is in the cache
MOMENTUM, SQUARES_KEPT, EPSILON = 0.9, 0.999, 1e-8  # the usual settings of Adam


def train(job: Job, device: str = "cpu", on_step: Callable[[int], None] = lambda step: None) -> list[Network]:
    place = find_device(device)
    size = CPU_STACK if place.type == "cpu" else len(job.specs)
    parts = [slice(start, start + size) for start in range(0, len(job.specs), size)]
    with torch.inference_mode():
        stacks = [Stack(replace(job, specs=job.specs[part]), place) for part in parts]
        optimisers = [Optimiser(stack.parameters, job.schedule) for stack in stacks]
        for group in _step_groups(job, place):
            for part, stack, optimiser in zip(parts, stacks, optimisers, strict=True):
                for step, inputs, labels, offsets, counted in group.batches(part):
                    stack.backward(inputs, labels, offsets, counted)
                    optimiser.step(stack.gradients, step)
                    stack.keep_signs()
            on_step(group.steps[-1])
        return [network for stack in stacks for network in stack.networks()]


@cache
def find_device(name: str) -> torch.device:
    """Return a device that has been seen to compute. Torch finds a card even if it has no kernels for it."""
    if name == "auto":
        return _gpu_or_cpu()
    try:
        ones = torch.ones(2, 2, device=name)
        (ones @ ones).sum().item()  # which waits for the kernels, and so for their errors
    except (AssertionError, ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(
            f'Torch can\'t use the device "{name}" on this machine: {cause}. '
            'Use "cpu", or a build of torch for that device.'
        ) from error
    return ones.device


def _gpu_or_cpu() -> torch.device:
    try:
        return find_device("cuda" if torch.cuda.is_available() else "cpu")
    except InputError as error:
        log.warning("the GPU can't be used, so the CPU trains", extra={"reason": str(error)})
        return find_device("cpu")


def rows_of_steps(rows: int, schedule: Schedule) -> Tensor:
    """Return the rows of each step (steps, batch), from one shuffled epoch after another."""
    random = np.random.default_rng(schedule.seed)
    size = min(schedule.batch, rows)
    epochs = [random.permutation(rows) for _ in range(-(-schedule.steps * size // rows))]
    return torch.tensor(np.concatenate(epochs)[: schedule.steps * size]).view(-1, size)


def learning_rate(schedule: Schedule, step: int) -> float:
    return schedule.learning_rate * min(1, 2 * (1 - step / schedule.steps))


class Optimiser:
    """Adam, AdamW or SGD with momentum. Those of torch.optim would add two seconds of imports to every fit."""

    def __init__(self, parameters: Tensor, schedule: Schedule) -> None:
        self._parameters = parameters
        self._schedule = schedule
        self._mean, self._square = torch.zeros_like(parameters), torch.zeros_like(parameters)

    def step(self, gradients: Tensor, step: int) -> None:
        rate, kind = learning_rate(self._schedule, step), self._schedule.optimiser
        self._mean.lerp_(gradients, 1 - MOMENTUM)
        if kind == "sgd":
            self._parameters.add_(self._mean, alpha=-rate / (1 - MOMENTUM))
            return
        if kind == "adamw":
            self._parameters.mul_(1 - rate * self._schedule.weight_decay)
        self._square.lerp_(gradients.square(), 1 - SQUARES_KEPT)
        unbias = (1 - SQUARES_KEPT ** (step + 1)) ** 0.5
        size = self._square.sqrt().add_(EPSILON * unbias)
        self._parameters.addcdiv_(self._mean, size, value=-rate * unbias / (1 - MOMENTUM ** (step + 1)))


@dataclass(frozen=True)
class StepGroup:
    """The batches of several steps in a row."""

    steps: range
    inputs: list[Tensor]  # for each step, (inputs + 1, rows)
    labels: Tensor  # (steps, ..., rows)
    offsets: Tensor
    weights: Tensor  # (steps, agents, rows)
    shares: Tensor  # (steps, rows, copies): a row's part of the loss, which is none in a copy's own fold

    def batches(self, agents: slice) -> Iterator[tuple[int, Tensor, Tensor, Tensor, Tensor]]:
        """Yield each step, with the arguments of `Stack.backward` for these agents."""
        counted = (self.weights[:, agents, None] * self.shares.mT[:, None]).contiguous()
        return zip(self.steps, self.inputs, self.labels, self.offsets, counted, strict=True)


def _step_groups(job: Job, device: torch.device) -> Iterator[StepGroup]:
    inputs, labels, offsets, weights = (
        torch.from_numpy(np.require(array, np.float32, ["C", "W"])).to(device)
        for array in (job.inputs, job.labels, job.offsets, job.weights)
    )
    in_training = torch.tensor(job.folds[:, None] != np.arange(job.copies), device=device)
    batches = rows_of_steps(len(inputs), job.schedule).to(device)
    zeros = torch.zeros(1, batches.shape[1], device=device)
    for number, rows in enumerate(torch.split(batches, GROUP_STEPS)):
        yield StepGroup(
            range(number * GROUP_STEPS, number * GROUP_STEPS + len(rows)),
            [torch.cat([inputs.index_select(0, each).T, zeros]) for each in rows],
            labels[..., rows].movedim(-2, 0),
            offsets[..., rows].movedim(-2, 0),
            weights[:, rows].movedim(-2, 0),
            in_training[rows] / rows.shape[1],
        )
