"""What second thoughts hear. It is fixed at training, so newcomers and outcomes leave it alone."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from wocbots.crowd.arena.walk import AGENTS_HEARD
from wocbots.crowd.pooling.pool import Pool
from wocbots.crowd.pooling.roster import weights_among
from wocbots.data.arrays import Floats, Ints
from wocbots.data.workspace import working_array


@dataclass(frozen=True, eq=False)
class Listening:
    """One second thought of agents who were trained together."""

    pool: Pool
    voices: Mapping[str, Ints]  # that each listener hears one by one, beside the pooled opinion

    def names_heard_by(self, listener: str) -> list[str]:
        """Return a name for each voice that the listener hears: its stage and its agent."""
        agents = self.pool.agents
        return [f"{voice // len(agents)} {agents[voice % len(agents)]}" for voice in self.voices[listener]]

    def authors_heard_by(self, listener: str) -> list[str]:
        agents = self.pool.agents
        return list(dict.fromkeys(agents[voice % len(agents)] for voice in self.voices[listener]))


@dataclass(frozen=True)
class Hearing:
    version: str  # of the listeners' models
    stages: tuple[Listening, ...]  # for each second thought
    declined_peers: Mapping[str, tuple[str, ...]]  # whom each listener declined or was declined by
    refused_by: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # whose parties refused its own
    labels_hidden: bool = False  # the listeners never saw a label, and nor did anyone whom they hear
    # Whether choosy listeners say whom they decline in each round, and not at training.
    chooses_each_round: bool = False


@dataclass(frozen=True)
class Heard:
    """What some listeners hear before a second thought."""

    pooled: Floats  # (..., rows) the scores that the thought corrects
    inputs: (
        Floats  # (inputs, rows), scaled for a network: the pooled opinion, and then single voices, by output
    )
    places: Mapping[str, Ints]  # the inputs that each listener gets

    def take(self, listeners: Sequence[str], rows: Ints) -> "Heard":
        """Return only what these listeners hear, on these rows."""
        used = np.unique(np.concatenate([self.places[name] for name in listeners]))
        places = {name: np.searchsorted(used, self.places[name]) for name in listeners}
        return Heard(self.pooled[..., rows], self.inputs[np.ix_(used, rows)], places)

    def by(self, listener: str) -> Floats:
        places = self.places[listener]
        if len(places) == len(self.inputs):
            return self.inputs
        heard = working_array((len(places), self.inputs.shape[1]), self.inputs.dtype)
        return self.inputs.take(places, axis=0, out=heard, mode="clip")  # the default mode copies twice


def listening_to(pool: Pool, acquaintances: Mapping[str, Collection[str]]) -> Listening:
    """Choose whom each listener hears in full: the acquaintances whose first opinions sway the pool most."""
    agents = len(pool.agents)
    sway = (pool.weights * pool.spread)[:agents]
    sway[pool.monotonic_voices] = -1  # their first opinions are only estimated
    by_sway = np.argsort(-sway, kind="stable").tolist()

    def voices(known: Collection[str]) -> Ints:
        chosen = np.sort([place for place in by_sway if pool.agents[place] in known][:AGENTS_HEARD])
        return np.concatenate([chosen + stage * agents for stage in range(pool.stages)])

    return Listening(pool, {name: voices(known) for name, known in acquaintances.items()})


def hear(
    listening: Listening, said: Mapping[str, Floats], excluded: Mapping[str, Collection[str]], rows: int
) -> Iterator[Heard]:
    """Yield what the listeners hear of the opinions (stages, rows). `excluded` says whom each may not hear.

    A second thought could turn a monotonic first opinion round, so it hears an estimate from the other opinions.
    It still learns to correct the whole pool, and so counts nothing twice.
    """
    alike = defaultdict(list)
    for listener, authors in excluded.items():
        alike[frozenset(authors) - {listener}].append(listener)
    pool = listening.pool
    for unwanted, listeners in alike.items():
        audible = {name: said[name] for name in said.keys() - unwanted}
        evidence = pool.completed(opinions := pool.line_up(audible, rows))
        weights = weights_among(pool, audible)
        heard = pooled = pool.weighed(evidence, opinions[0], weights).astype(np.float32)
        if pool.monotonic:
            others = opinions.copy()
            others[0, pool.monotonic_voices] = np.nan
            heard = pool.weighed(evidence := pool.completed(others), opinions[0], weights)
        used, scales, places = _inputs(listening, tuple(listeners))
        inputs = working_array((1 + len(used), *pool.target.shape, rows), np.float32)
        inputs[0], inputs[1:] = (heard - pool.base) / 2, evidence.take(used, axis=0)
        inputs[1:].T[:] /= scales
        yield Heard(pooled, inputs.reshape(len(inputs) * pool.target.outputs, rows), places)


@lru_cache(32)
def _inputs(listening: Listening, listeners: tuple[str, ...]) -> tuple[Ints, Floats, dict[str, Ints]]:
    """Return the voices that any listener hears, their scales, and each listener's places among the inputs."""
    used = np.unique(np.concatenate([listening.voices[name] for name in listeners]))
    inputs = np.arange((1 + len(used)) * listening.pool.target.outputs).reshape(1 + len(used), -1)
    places = {name: np.append(0, 1 + np.searchsorted(used, listening.voices[name])) for name in listeners}
    scales = (listening.pool.spread[used] + 0.5).astype(np.float32)
    return used, scales, {name: inputs[each].ravel() for name, each in places.items()}
