"""All of a job's networks as one stack of matrices, with their gradients written out by hand.

Networks this small spend most of a step in autograd's bookkeeping, so it is not used. Signals are
laid out (agents, copies, units, rows).

Every product is a `baddbmm`, which with `beta=0` ignores its first argument. On CUDA, torch hands a `bmm`
with an inner size of 1 to Triton, which needs a C compiler (pytorch/pytorch#196977).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wocbots.crowd.models.network import Layer, Network
from wocbots.learners.networks.job import Job, NetworkSpec
from wocbots.targets.target import Functions

FIRST_SLOPE = 0.25  # of the usual starting weight, for monotonic inputs, since all of those push one way
ATEN = torch.ops.aten
TORCH = Functions(torch.sigmoid, lambda scores: scores.softmax(dim=-2), torch.exp)


@dataclass(frozen=True)
class Activation:
    forward: Callable[[Tensor], Tensor]
    backward: Callable[[Tensor, Tensor, Tensor], Tensor]  # from the gradient after it, its input and output


ACTIVATIONS = {
    "relu": Activation(torch.relu_, lambda after, _, out: ATEN.threshold_backward.default(after, out, 0)),
    "tanh": Activation(torch.tanh_, lambda after, _, out: ATEN.tanh_backward.default(after, out)),
    "silu": Activation(functional.silu, lambda after, given, _: ATEN.silu_backward.default(after, given)),
}


@dataclass(frozen=True)
class LayerViews:
    """One layer's parameters and gradients, in the shapes of a step's products. They are made once, for speed."""

    weights: Tensor  # (groups, units, inputs). An agent's copies read the same inputs, so they are one group at first.
    biases: Tensor  # (groups, units, 1)
    transposed: Tensor  # the weights, as (agents * copies, inputs, units)
    of_weights: Tensor  # the gradients, shaped as the weights
    of_biases: Tensor  # (agents * copies, units)


def widths(spec: NetworkSpec, outputs: int) -> list[int]:
    """Return each layer's units. A score is one last unit less the first, as in the paper's softmax of no and yes."""
    return [len(spec.inputs), *spec.hidden, 1 + outputs]


def first_weights(spec: NetworkSpec, copies: int, outputs: int = 1) -> list[Tensor]:
    """Return each layer's starting weights (copies, outputs, inputs), which depend on the agent's seed alone."""
    random = np.random.default_rng(spec.seed)
    drawn = [random.uniform(-1, 1, (copies, n, m)) / np.sqrt(n) for n, m in pairwise(widths(spec, outputs))]
    return [torch.tensor(weights, dtype=torch.float32).mT for weights in drawn]


def weight_signs(spec: NetworkSpec) -> list[Tensor]:
    """Return the sign that each layer's weights (outputs, inputs) must keep for the spec's directions, or 0 for any.

    Units take turns at lowering and raising the score, as the last layer's two do. Every path from a monotonic input
    to the score then has that input's direction, provided that the activation never falls.
    """
    units = [torch.arange(width) % 2 * 2 - 1 for width in widths(spec, outputs=1)[1:]]
    return [torch.outer(after, before) for before, after in pairwise([torch.tensor(spec.directions), *units])]


class Stack:
    """Small networks are padded with zeros to the size of the biggest. No gradient reaches the padding."""

    def __init__(self, job: Job, device: torch.device) -> None:
        self._job = job
        self._activation = ACTIVATIONS[job.schedule.activation]
        sizes = np.max([widths(spec, job.target.outputs) for spec in job.specs], axis=0).tolist()
        lead = len(job.specs), job.copies
        shapes = [(*lead, m, width) for n, m in pairwise(sizes) for width in (n, 1)]  # weights, then biases
        parameters = torch.zeros(sum(map(prod, shapes)))
        signs = torch.zeros_like(parameters)
        columns = torch.full((lead[0], sizes[0]), job.inputs.shape[1])  # the row of zeros that ends a batch
        for place, spec in enumerate(job.specs):
            columns[place, : len(spec.inputs)] = torch.tensor(spec.inputs)
            drawn = first_weights(spec, job.copies, job.target.outputs)
            if spec.directions:
                first, *later = own = weight_signs(spec)
                gentle = torch.where(first == 0, drawn[0], FIRST_SLOPE * drawn[0].copysign(first))
                drawn = [gentle, *map(torch.copysign, drawn[1:], later)]
                _fill(_layers(signs, shapes), place, own)
            _fill(_layers(parameters, shapes), place, drawn)
        # One flat tensor, so that the optimiser's step is one call.
        self.parameters = parameters.to(device)
        self.gradients = torch.zeros_like(self.parameters)
        bounds = (torch.where(side * signs > 0, 0, -side * torch.inf).to(device) for side in (1, -1))
        self._bounds = tuple(bounds) if signs.any() else None
        self._columns = columns.flatten().to(device)
        self._layers, self._views = _layers(self.parameters, shapes), []
        pairs = zip(self._layers, _layers(self.gradients, shapes), strict=True)
        for depth, ((weights, biases), (of_weights, of_biases)) in enumerate(pairs):
            groups, width = prod(lead) if depth else lead[0], sizes[depth]
            self._views.append(
                LayerViews(
                    weights.view(groups, -1, width),
                    biases.view(groups, -1, 1),
                    weights.flatten(0, 1).mT,
                    of_weights.view(groups, -1, width),
                    of_biases.view(prod(lead), -1),
                )
            )

    def backward(self, inputs: Tensor, labels: Tensor, offsets: Tensor, counted: Tensor) -> None:
        """Set `gradients` to those of the target's loss on one batch.

        `inputs` is (inputs + 1, rows), ending in zeros. `counted` weighs each row: (agents, copies, rows).
        """
        agents, copies, rows = counted.shape
        first, *later = self._views
        given = inputs.index_select(0, self._columns).view(agents, -1, rows)
        sums = [torch.baddbmm(first.biases, first.weights, given).view(agents * copies, -1, rows)]
        signals = []
        for layer in later:
            signals.append(self._activation.forward(sums[-1]))
            sums.append(torch.baddbmm(layer.biases, layer.weights, signals[-1]))
        scores = (sums[-1][:, 1:] - sums[-1][:, :1]).add_(offsets)
        error = self._job.target.gradient(scores, labels, TORCH).mul_(counted.view(-1, 1, rows))
        gradient = torch.cat([error.sum(dim=1, keepdim=True).neg_(), error], dim=1)
        for layer, signal, summed in reversed(list(zip(later, signals, sums, strict=False))):
            layer.of_weights.baddbmm_(gradient, signal.mT, beta=0)
            torch.sum(gradient, dim=2, out=layer.of_biases)
            of_signal = torch.baddbmm(signal, layer.transposed, gradient, beta=0)
            gradient = self._activation.backward(of_signal, summed, signal)
        first.of_weights.baddbmm_(gradient.view(agents, -1, rows), given.mT, beta=0)
        torch.sum(gradient, dim=2, out=first.of_biases)

    def keep_signs(self) -> None:
        """Set to zero each weight that a step has given the wrong sign."""
        if self._bounds:
            self.parameters.clamp_(*self._bounds)

    def networks(self) -> list[Network]:
        layers = [(weights.cpu().numpy().mT, biases.cpu().numpy().mT) for weights, biases in self._layers]
        networks, target = [], self._job.target
        for place, spec in enumerate(self._job.specs):
            *hidden, last = (
                Layer(weights[place, :, :n, :m].copy(), biases[place, :, :, :m].copy())
                for (weights, biases), (n, m) in zip(
                    layers, pairwise(widths(spec, target.outputs)), strict=True
                )
            )
            scores = (
                target.centred((each[..., 1:] - each[..., :1]).mT).mT for each in (last.weights, last.biases)
            )
            networks.append(Network((*hidden, Layer(*scores)), self._job.schedule.activation))
        return networks


def _fill(layers: Sequence[tuple[Tensor, Tensor]], place: int, weights: Sequence[Tensor]) -> None:
    """Write one agent's weights into the padded layers."""
    for (padded, _), own in zip(layers, weights, strict=True):
        padded[place, :, : own.shape[-2], : own.shape[-1]] = own


def _layers(flat: Tensor, shapes: Sequence[tuple[int, ...]]) -> list[tuple[Tensor, Tensor]]:
    """Return each layer's weights and biases, as views of the flat tensor."""
    parts = torch.split(flat, [prod(shape) for shape in shapes])
    views = [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
    return list(zip(views[::2], views[1::2], strict=True))
