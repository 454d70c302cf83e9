"""A trained network, run with numpy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wocbots.data.arrays import Floats, Ints
from wocbots.errors import InputError, did_you_mean

# Each may overwrite its input, and maps 0 to 0, which lets training pad a network to its batch-mates' size.
ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "relu": lambda x: np.maximum(x, 0, out=x),
    "tanh": lambda x: np.tanh(x, out=x),
    "silu": lambda x: x * (0.5 + 0.5 * np.tanh(x / 2)),
}
BLOCK = 2048  # rows at a time, so that a hidden layer stays in the processor's cache
OPTIMISERS = ("adamw", "adam", "sgd")


@dataclass(frozen=True)
class Shape:
    """A classifier's hidden layers, activation and optimiser. What is left empty, the rules choose."""

    hidden: tuple[int, ...] = ()
    activation: str = "relu"
    optimiser: str = ""

    def __post_init__(self) -> None:
        if any(width < 1 for width in self.hidden):
            raise InputError(f"Every hidden layer needs at least one unit, but got {list(self.hidden)}.")
        if self.activation not in ACTIVATIONS:
            raise InputError(
                f'There is no activation "{self.activation}". {did_you_mean(self.activation, ACTIVATIONS)}'
            )
        if self.optimiser and self.optimiser not in OPTIMISERS:
            raise InputError(
                f'There is no optimiser "{self.optimiser}". {did_you_mean(self.optimiser, OPTIMISERS)}'
            )


@dataclass(frozen=True)
class Layer:
    weights: Floats  # (folds, inputs, outputs)
    biases: Floats  # (folds, 1, outputs)


@dataclass(frozen=True)
class Network:
    """One perceptron for each training fold. The last layer gives a score for each of the target's outputs."""

    layers: tuple[Layer, ...]
    activation: str

    @property
    def width(self) -> int:
        """How many inputs it reads."""
        return int(self.layers[0].weights.shape[1])

    def can_go_against(self, directions: Ints) -> bool:
        """Return whether any path from an input to the score has the opposite sign to that input's direction."""
        raises, lowers = directions[None] > 0, directions[None] < 0
        for layer in self.layers:
            up, down = layer.weights > 0, layer.weights < 0
            raises, lowers = raises @ up | lowers @ down, raises @ down | lowers @ up
        return bool(lowers.any())

    def by_fold(self, inputs: Floats) -> Floats:
        """Return scores (folds, ..., rows) for inputs (rows, inputs). It is quickest if each input is contiguous."""
        first, *later = self.layers
        signal = (self._first_layers @ inputs.T).reshape(len(first.weights), -1, len(inputs))
        signal += first.biases.mT
        for layer in later:
            signal = layer.weights.mT @ ACTIVATIONS[self.activation](signal)
            signal += layer.biases.mT
        return signal[:, 0] if signal.shape[1] == 1 else signal

    @cached_property
    def _first_layers(self) -> Floats:
        """Every fold's first layer as one matrix, since they all read the same inputs."""
        return np.vstack(list(self.layers[0].weights.mT))

    def log_odds(self, inputs: Floats) -> Floats:
        """Return the mean of `by_fold`."""
        if self._merged is not None:
            return self._merged.log_odds(inputs)
        blocks = (inputs[start : start + BLOCK] for start in range(0, len(inputs), BLOCK))
        return np.concatenate([self.by_fold(block).mean(axis=0) for block in blocks], axis=-1)

    @cached_property
    def _merged(self) -> "MergedFolds | None":
        """Only for the usual shape. A lone fold is left as it is: it votes, and rounding could turn a vote."""
        first, last, folds = self.layers[0], self.layers[-1], len(self.layers[0].weights)
        if self.activation != "relu" or len(self.layers) != 2 or folds == 1:
            return None
        biases = first.biases.reshape(-1, 1)
        outputs = last.weights.reshape(len(biases), -1).T / folds
        offset = outputs.astype(np.float64) @ biases + last.biases.mean(axis=0, dtype=np.float64).T
        kept = 0 if len(outputs) == 1 else slice(None)
        return MergedFolds(self._first_layers, -biases, outputs[kept], offset[kept].astype(np.float32))


@dataclass(frozen=True)
class MergedFolds:
    """The mean of perceptrons with one hidden ReLU layer, as one wider perceptron.

    Since relu(x + b) = max(x, -b) + b, the hidden biases take no pass of their own: they end up in `offset`.
    """

    hidden: Floats  # (units, inputs)
    floors: Floats  # (units, 1)
    outputs: Floats  # (units,) or (outputs, units)
    offset: Floats

    def log_odds(self, inputs: Floats) -> Floats:
        # numpy's maximum is four times as quick with a whole array as with a scalar or a broadcast column.
        floors = self.floors.repeat(min(len(inputs), BLOCK), axis=1)
        log_odds = np.empty((*self.outputs.shape[:-1], len(inputs)), np.float32)
        for start in range(0, len(inputs), BLOCK):
            signal = self.hidden @ inputs[start : start + BLOCK].T
            np.maximum(signal, floors[:, : signal.shape[1]], out=signal)
            np.matmul(self.outputs, signal, out=log_odds[..., start : start + BLOCK])
        log_odds += self.offset
        return log_odds
