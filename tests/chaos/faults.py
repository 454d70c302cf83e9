"""A seeded plan of faults, and how each is done to a service and undone."""

import random
import signal
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice, product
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

# A replicated run has two of each service but the database. "stop" is SIGTERM and a new start, as in an upgrade.
REPLICATED_PARTIES = ("bank", "bureau")
REPLICATED_WEIGHTS = {
    "party": {"kill": 6, "stop": 4, "freeze": 18, "reset": 16, "silence": 16, "black hole": 1},
    "aggregator": {"kill": 5, "stop": 4, "freeze": 9, "reset": 7, "silence": 7, "black hole": 1},
    "database": {"restart": 3, "crash": 3},
}
# The longest is past a client's keepalive (8 s), and past the time for which a frozen process keeps its locks.
REPLICATED_SECONDS = {**SECONDS, 12: 2}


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
    def group(self):
        """The service that its process is a replica of."""
        return self.service.partition("-")[0]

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


def replicated_plan(seed, count):
    """It opens with a death and an upgrade of each kind of service. Each fault is of either replica."""
    draw, parties = random.Random(seed), cycle(REPLICATED_PARTIES)
    weights = {
        (role, kind): each for role, kinds in REPLICATED_WEIGHTS.items() for kind, each in kinds.items()
    }
    opening = [*product(["party", "aggregator"], ["kill", "stop"]), ("database", "crash")]
    faults = []
    for number in range(1, count + 1):
        role, kind = opening.pop(0) if opening else draw.choices(list(weights), list(weights.values()))[0]
        group = next(parties) if role == "party" else role
        service = group if role == "database" else f"{group}-{draw.randint(1, 2)}"
        (seconds,) = draw.choices(list(REPLICATED_SECONDS), list(REPLICATED_SECONDS.values()))
        faults.append(
            Fault(number, service, kind, 0 if kind == "black hole" else seconds, draw.uniform(0.1, 0.9))
        )
    return faults


def inflict(fault, cluster):
    """`cluster.links` has, for each service, the forwarders that a fault of the network cuts."""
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
def _stopped(cluster, name):
    cluster.running[name].process.terminate()
    cluster.running[name].process.wait()
    cluster.forget(cluster.running[name])
    yield
    cluster.restart(name)


@contextmanager
def _database_down(mode, cluster, name):
    cluster.postgres.stop(mode)
    yield
    cluster.postgres.start()


@contextmanager
def _frozen(cluster, name):
    cluster.running[name].process.send_signal(signal.SIGSTOP)
    yield
    cluster.running[name].process.send_signal(signal.SIGCONT)


@contextmanager
def _reset(cluster, name):
    for link in cluster.links[name]:
        link.refusing = True
        link.reset()
    yield
    for link in cluster.links[name]:
        link.refusing = False


@contextmanager
def _silenced(cluster, name):
    for link in cluster.links[name]:
        link.flowing.clear()
    yield
    for link in cluster.links[name]:
        link.flowing.set()


@contextmanager
def _black_holed(cluster, name):
    """Only of the first link. tests/store/postgresql/test_outages.py has a black hole before the database."""
    cluster.links[name][0].forget()
    yield


KINDS = {
    "kill": _killed,
    "stop": _stopped,
    "restart": partial(_database_down, "fast"),
    "crash": partial(_database_down, "immediate"),
    "freeze": _frozen,
    "reset": _reset,
    "silence": _silenced,
    "black hole": _black_holed,
}
