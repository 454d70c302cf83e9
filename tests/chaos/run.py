"""A chaos run: four parties, the aggregator and the arena under mutual TLS, each with a link that can be cut."""

import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from math import inf, nan

import grpc
import pandas as pd

from tests.chaos.checks import GRACE_SECONDS, Record
from tests.chaos.faults import PARTIES, inflict
from tests.chaos.traffic import Traffic
from tests.cluster import NO_NOISE, Cluster, free_address
from tests.processes.forwarders import Forwarder
from tests.samples import COLUMN_SETS, loans
from wocbots import Client
from wocbots.access import ARENA
from wocbots.crowd.crowd import Settings
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.health import is_serving
from wocbots.rpc.security.tls import load_bundle

EVERYONE = loans(5000)
TRAINING_ROWS, NEW = EVERYONE[:1000], EVERYONE[1000:][["id", "default"]]
LOOK_AHEAD = 16  # how far one service may run ahead in the plan, so that each one's faults span the run


class Turns:
    """Keeps faults near the plan's order, and all others away from one that must come alone."""

    def __init__(self):
        self._begun, self._under_way, self._reserved = 0, 0, False
        self._changed = threading.Condition()

    @contextmanager
    def of(self, fault):
        with self._changed:
            self._changed.wait_for(lambda: self._begun >= fault.number - LOOK_AHEAD, 2 * GRACE_SECONDS)
            self._changed.wait_for(lambda: not self._reserved)
            self._reserved = fault.alone
            self._changed.wait_for(lambda: not (fault.alone and self._under_way))
            self._begun, self._under_way = self._begun + 1, self._under_way + 1
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._under_way -= 1
                self._reserved &= not fault.alone
                self._changed.notify_all()


def run(folder, faults, seed, on_recovery=lambda fault: None):
    with _trained_cluster(folder) as cluster, _client_of(cluster) as client:
        client.describe()  # only an aggregator that has answered once is waited for
        traffic = Traffic(client, NEW, seed)
        with traffic.flowing():
            carry_out(faults, cluster, partial(_recovery, cluster, traffic), on_recovery)
        cluster.restart("aggregator")
        cluster.wait_for(*PARTIES)
        return record_of(faults, traffic, client, PARTIES, logged_errors(cluster))


def record_of(faults, traffic, client, parties, errors):
    stored = {each.decision: each for each in client.decisions().itertuples(index=False)}
    at_rest, failures = _at_rest(client, traffic.verdicts, parties), traffic.failures + errors
    return Record(faults, traffic.verdicts, traffic.outcomes, traffic.releases, failures, stored, at_rest)


@contextmanager
def _trained_cluster(folder):
    with ExitStack() as stack:
        cluster, trainer = stack.enter_context(Cluster(folder)), free_address()
        targets = dict.fromkeys([*PARTIES, "aggregator"], cluster.address) | {"arena": cluster.arena}
        # The aggregator's link is the one from its clients. Each other service's is the one to the aggregator.
        links = {name: stack.enter_context(closing(Forwarder(to))) for name, to in targets.items()}
        cluster.links = {name: [link] for name, link in links.items()}
        # One trainer, so that torch is loaded once.
        cluster.serve("trainer", "trainer", f"--listen={trainer}", *cluster.certs("trainer", "service"))
        cluster.serve_arena()
        in_house = f"--in-house={PARTIES[0]}"
        cluster.serve_aggregator(f"--arena={links['arena'].address}", "--patience=1", in_house)
        for party, columns in zip(PARTIES, COLUMN_SETS, strict=True):
            EVERYONE[["id", *columns]].to_csv(cluster.file_of(party), index=False)
            cluster.serve_party(party, f"--join={links[party].address}", f"--trainer={trainer}")
        cluster.running["trainer"].wait_for("listening")
        cluster.wait_for(*PARTIES)
        with cluster.client() as client:
            client.train(
                TRAINING_ROWS, target="default", id_column="id", settings=Settings(epochs=5), epsilon=NO_NOISE
            )
        cluster.kill("trainer")
        yield cluster


def _client_of(cluster):
    return Client(cluster.links["aggregator"][0].address, certs=cluster.bundle("operator", "operator"))


def carry_out(faults, cluster, recovery, on_recovery):
    """Services suffer their faults at the same time, but each recovers before the next one of any replica of it."""
    turns, groups = Turns(), {each.group for each in faults}

    def afflict(group):
        for fault in (each for each in faults if each.group == group):
            time.sleep(fault.pause)
            with turns.of(fault):
                inflict(fault, cluster)
                fault.recovered = recovery(fault)
            on_recovery(fault)

    with ThreadPoolExecutor(len(groups)) as pool:
        list(pool.map(afflict, groups))


def _recovery(cluster, traffic, fault):
    """Two verdicts in turn, since a round from before may yet time out during the first."""
    deadline = fault.lifted + GRACE_SECONDS
    if fault.service == "arena":
        return _answer_of_arena(cluster, deadline)
    return traffic.seen(fault.service, traffic.seen(fault.service, fault.lifted, deadline), deadline)


def _answer_of_arena(cluster, deadline):
    address, bundle = cluster.links["arena"][0].address, load_bundle(cluster.bundle("operator", "operator"))
    with open_channel(Address.parse(address), bundle, ARENA.host) as channel:
        while time.monotonic() < deadline:
            with suppress(grpc.RpcError):
                if is_serving(channel, 1, wait_for_ready=True):
                    return time.monotonic()
    return inf


def _at_rest(client, verdicts, parties):
    alike, found = defaultdict(list), {}
    for each in verdicts:
        alike[each.release, each.away].append(each)
    for (release, away), told in alike.items():
        if away == set(parties):
            answers = [(nan, "no verdict")] * len(told)
        else:
            ids = pd.DataFrame({"id": [each.id for each in told]})
            table = client.predict(ids, release=release, without=sorted(away))
            answers = zip(table["probability"], table["confidence"], strict=True)
        found |= dict(zip((each.decision for each in told), answers, strict=True))
    return found


def logged_errors(cluster, expected=()):
    """A line that is not JSON is a traceback, or the last words of a process that ended by itself."""
    return [
        f"{name}: {entry['event']} {entry.get('exc_info', '')}"
        for name, log in cluster.logs.items()
        for entry in log
        if entry["level"] in ("ERROR", "PLAIN") and not entry["event"].startswith(expected)
    ]
