"""A batch of networks to train, described without torch so that it can be sent to a trainer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from cattrs import override

from wocbots.crowd.models.network import Network
from wocbots.data.arrays import Floats, Ints
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.target import Target


@dataclass(frozen=True)
class NetworkSpec:
    """One agent's network."""

    inputs: Ints  # its columns of the job's inputs
    hidden: tuple[int, ...]
    seed: int
    # If any input is monotonic: 1 for each along which the score never falls, -1 where it never rises, and else 0.
    directions: tuple[int, ...] = ()


@dataclass(frozen=True)
class Schedule:
    activation: str
    optimiser: str
    steps: int
    batch: int
    learning_rate: float
    weight_decay: float
    seed: int  # for the order of the rows


@dataclass(frozen=True)
class Job:
    """Networks of one depth. Each is trained `copies` times, copy k on the rows that are not in fold k."""

    specs: Annotated[tuple[NetworkSpec, ...], override(rename="blueprints")]  # its key on the wire
    schedule: Schedule
    inputs: Floats  # (rows, inputs)
    labels: Floats  # (..., rows), as the target encodes them
    offsets: Floats  # (..., rows) scores that a network's are added to
    weights: Floats  # (specs, rows); 0 where an agent gives no opinion
    folds: Ints  # (rows,)
    copies: int
    target: Target = YES_OR_NO


Trainer = Callable[[Job], list[Network]]
