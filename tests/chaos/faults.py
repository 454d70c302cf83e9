"""A seeded plan of faults, and how each is done to a service and undone."""

import random
import signal
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from math import inf

PARTIES = ("registry", "bank", "shop", "bureau")
# How often each is drawn. Kills are few, since a start takes seconds of processor time.
WEIGHTS = {
    "party": {"kill": 6, "freeze": 26, "reset": 23, "silence": 26},
    "aggregator": {"kill": 1.5, "freeze": 4, "reset": 3, "silence": 2},
    "arena": {"kill": 1, "freeze": 3, "reset": 2, "silence": 2},
}
OPENING = sum(map(len, WEIGHTS.values()))
BLACK_HOLE = 0.5  # the weight of a party's connection that stays silent for good
# Either side of the wait for an agent (1 s), of a stall (1.5 s), and of the heartbeats' lapse (5 s).
SECONDS = {0.1: 25, 0.4: 25, 0.9: 15, 1.3: 25, 2: 8, 6: 2}


@dataclass
class Fault:
    number: int
    service: str
    kind: str
    seconds: float
    pause: float  # before it, in which the service is healthy
    # On the monotonic clock:
    began: float = inf
    in_force: float = inf
    lifted: float = inf
    recovered: float = inf

    @property
    def alone(self):
        """Otherwise every party would begin a fault of its own during an outage, and so be excused after it."""
        outage = self.service == "aggregator" and self.kind in ("kill", "freeze")
        return outage and (self.number <= OPENING or self.number % 2 == 0)

    def __str__(self):
        return f"fault {self.number} ({self.kind} of {self.service}, {self.seconds} s)"


def plan(seed, count):
    """It opens with each common kind of fault for each kind of service, so that a short run has them all."""
    draw, parties = random.Random(seed), cycle(PARTIES)
    weights = {(role, kind): weight for role, kinds in WEIGHTS.items() for kind, weight in kinds.items()}
    opening = draw.sample(list(weights), OPENING)
    weights["party", "black hole"] = BLACK_HOLE
    rest = draw.choices(list(weights), list(weights.values()), k=count)
    timing = random.Random(seed)  # apart, so that a longer run begins as a shorter one does
    return [
        Fault(
            number,
            next(parties) if role == "party" else role,
            kind,
            0 if kind == "black hole" else timing.choices(list(SECONDS), list(SECONDS.values()))[0],
            timing.uniform(0.1, 0.9),
        )
        for number, (role, kind) in enumerate(islice(opening + rest, count), 1)
    ]


def inflict(fault, cluster):
    """The aggregator's link is the one from its clients. Each other service's is the one to the aggregator."""
    fault.began = time.monotonic()
    with KINDS[fault.kind](cluster, fault.service):
        fault.in_force = time.monotonic()
        time.sleep(fault.seconds)
        fault.lifted = time.monotonic()


@contextmanager
def _killed(cluster, name):
    cluster.kill(name)
    cluster.forget(cluster.running[name])
    yield
    cluster.restart(name)


@contextmanager
def _frozen(cluster, name):
    cluster.running[name].process.send_signal(signal.SIGSTOP)
    yield
    cluster.running[name].process.send_signal(signal.SIGCONT)


@contextmanager
def _reset(cluster, name):
    cluster.links[name].refusing = True
    cluster.links[name].reset()
    yield
    cluster.links[name].refusing = False


@contextmanager
def _silenced(cluster, name):
    cluster.links[name].flowing.clear()
    yield
    cluster.links[name].flowing.set()


@contextmanager
def _black_holed(cluster, name):
    cluster.links[name].forget()
    yield


KINDS = {
    "kill": _killed,
    "freeze": _frozen,
    "reset": _reset,
    "silence": _silenced,
    "black hole": _black_holed,
}
