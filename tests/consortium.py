"""An aggregator and its parties in this process, with no socket, seeded noise and a clock that the test moves.

It is used as `tests.cluster.Cluster` is, and lays its files out alike, so a Cluster can serve what it trained.
"""

import asyncio
import inspect
import shutil
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from threading import Thread
from types import SimpleNamespace

import numpy as np

from tests.in_process_client import InProcessClient
from wocbots.access import AGGREGATOR, Identity
from wocbots.aggregator.aggregator import Aggregator, AggregatorOptions
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.predict.coordinator import RoundOptions
from wocbots.aggregator.records.upkeep import UpkeepOptions
from wocbots.data.read.options import ReadOptions
from wocbots.errors import WocbotsError
from wocbots.learners.networks.local_trainer import local_trainer
from wocbots.party.data.sources import FileSource, PartyData
from wocbots.party.hosted_agents import agents_from
from wocbots.party.setup.start import ExternalSource, set_up_party
from wocbots.party.terms import Terms
from wocbots.store.steady_clock import Machine
from wocbots.store.store import Store

trainer = cache(lambda: local_trainer("cpu"))


def seeded_noise(sums, deviation):
    """As large as the real noise. The sorted sums seed it, since each party's secret sets the order of its sums."""
    random = np.random.default_rng([round(deviation), *np.abs(np.sort(sums)).tolist()])
    return sums + random.normal(0, deviation, len(sums)).round().astype(np.int64)[sums.argsort().argsort()]


class Clock:
    """Called, it gives the seconds by which nodes lapse and rest, and those pass only in `advance`.

    Its `machine` is this machine's clock plus those seconds, since SQLite dates records by the real time.
    """

    def __init__(self):
        self._seconds = 0.0
        self.machine = Machine(lambda: time.time() + self(), lambda: time.monotonic() + self())

    def __call__(self):
        return self._seconds

    def advance(self, seconds):
        self._seconds += seconds


class Line:
    """What stands between the aggregator and one node in place of a connection. It records calls, and can be cut."""

    def __init__(self, node, calls, scripts):
        self.ended = ""
        self._node, self._calls, self._scripts = node, calls, scripts

    def end(self, reason):
        self.ended = self.ended or reason

    async def why_unreachable(self):
        return self.ended

    async def share_listening(self, agent, version):
        return await self._node.share_listening(agent, version)

    async def load_models(self):
        return await self._call("load_models", self._node.load_models)

    def __getattr__(self, subject):
        """`rounds`, `walks`, `meetings`, `matching` or `training`, with each of its calls passed through this line."""
        methods = inspect.getmembers(getattr(self._node, subject), inspect.iscoroutinefunction)
        tapped = SimpleNamespace(**{name: partial(self._call, name, each) for name, each in methods})
        setattr(self, subject, tapped)
        return tapped

    async def _call(self, name, method, *arguments, **keywords):
        self._require_open()
        given = inspect.signature(method).bind(*arguments, **keywords)
        given.apply_defaults()
        self._calls.append(call := SimpleNamespace(method=name, **given.arguments))
        answer = await method(*arguments, **keywords)
        if script := self._scripts.get(name):
            answer = script(call, answer)
            answer = await answer if inspect.isawaitable(answer) else answer
        self._require_open()
        return answer

    def _require_open(self):
        if self.ended:
            raise ConnectionError(self.ended)


class Consortium:
    """The aggregator and the nodes run on a thread's event loop. Every node beats once before each call of a client.

    Without `identities`, callers have no names and are all trusted, as in plain text.
    """

    def __init__(self, folder, identities=True):
        self.folder, self.identities = folder, identities
        self.crowd = folder / "served.crowd"
        self.clock = Clock()
        self.aggregator = None
        self.nodes = {}  # each running Party or HostedAgents, by name
        self.calls = defaultdict(list)  # made of each node, oldest first
        self.scripts = defaultdict(dict)  # `scripts[name][method](call, answer)` gives the answer to send
        self.replies = {}  # to each node's latest heartbeat
        self.refusals = {}  # the error at which a node stopped, as its process would
        self.silent = set()  # the nodes that send no heartbeat
        self._lines, self._callers, self._starts, self._stack = {}, {}, {}, ExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        for name in ["aggregator", *self.nodes]:
            self.kill(name)
        self.run(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def run(self, coroutine):
        """Run a coroutine on the aggregator's event loop, and return its result."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def client(self, name="operator", role="operator", grants=(), question=""):
        return InProcessClient(self, self._identity(name, role, grants), question)

    def file_of(self, party):
        (self.folder / party).mkdir(exist_ok=True)
        return self.folder / party / f"{party}.csv"

    def serve_aggregator(self, in_house=(), required=(), quorum=1, patience=30, upkeep=None, **options):
        """`options` are the other fields of `AggregatorOptions`."""
        upkeep = replace(upkeep or UpkeepOptions(), machine=self.clock.machine)
        options = AggregatorOptions(
            RoundOptions(quorum, patience), upkeep, **{"noise": seeded_noise} | options
        )
        own_identity = (lambda: AGGREGATOR) if self.identities else None

        async def start():
            with ExitStack() as stack:
                store = stack.enter_context(Store.open(self.crowd))
                nodes = Nodes(store, in_house, required, own_identity=own_identity, clock=self.clock)
                nodes.registry.arrival_seconds = (
                    0  # since every node that runs has joined before a client's call
                )
                await (aggregator := Aggregator(store, nodes, options)).start()
                self.aggregator, self._stack = aggregator, stack.pop_all()
            self._watching = asyncio.create_task(aggregator.keep_watch(lambda trouble: asyncio.sleep(0)))

        self._start("aggregator", start)

    def serve_party(
        self,
        name,
        spec=None,
        *,
        model=None,
        probability=None,
        kinds=None,
        terms=None,
        reasons=None,
        file=None,
        state=None,
        **data,
    ):
        """Serve the table in `file_of(name)`. `data` are the other fields of `PartyData`, such as `dating`.

        A `name` such as "bank#2" is a further node of the party "bank", with the same `file` and `state` by default.
        """
        owner = name.partition("#")[0]

        def party():
            source = FileSource(file or self.file_of(owner), ReadOptions(kinds=kinds))
            table, external = PartyData(source, "id", **data), ExternalSource(model, probability)
            node = set_up_party(
                owner,
                table,
                spec,
                external,
                state or self.folder / owner,
                trainer,
                terms or Terms(),
                self.clock.machine,
            )
            if reasons:
                node.read_reasons(reasons)
            return node

        return self.serve(name, party, "party")

    def serve_agent(self, name, *agents):
        """Serve these agents of the crowd file from one node, or else just the agent `name`."""
        return self.serve(name, partial(agents_from, self.crowd, agents or [name]), "service")

    def serve(self, name, make_node, role):
        async def start():
            node = make_node()
            node.address, node.meetings.dial = name, lambda address, identity: self._lines[address].meetings
            self.nodes[name], self._callers[name] = node, self._identity(name.partition("#")[0], role)
            self.refusals.pop(name, None)

        self._start(name, start)
        return self.nodes.get(name)

    def kill(self, name):
        """End a node or the aggregator with no goodbye."""
        self.run(self._end_aggregator() if name == "aggregator" else self._end_node(name))

    def stop(self, name):
        """End a node that says goodbye."""

        async def leave():
            self.aggregator.nodes.registry.leave(self.nodes[name].id, self._callers[name])
            await self._end_node(name)

        self.run(leave())

    def restart(self, name):
        self.kill(name)
        self._start(name, self._starts[name])

    def beat(self):
        """Have each node that is not `silent` send a heartbeat now."""
        self.run(self._beat())

    def states(self):
        return {member.name: member for member in self.client().status().members}

    def sent(self, name, *methods):
        """The calls of these methods that a node has had. Each has its `method`, and its arguments by name."""
        return [call for call in self.calls[name] if call.method in methods]

    def copy_to(self, folder):
        """A consortium with this one's files, and nothing running yet. End this one first."""
        shutil.copytree(self.folder, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.lock"))
        return Consortium(folder, self.identities)

    def _identity(self, name, role, grants=()):
        return Identity(name, role, frozenset(grants)) if self.identities else None

    def _start(self, name, start):
        self._starts[name] = start
        self.run(start())
        self.beat()

    async def _beat(self):
        for name, node in list(self.nodes.items()) if self.aggregator else ():
            if name in self.silent:
                continue
            if name not in self._lines or self._lines[name].ended:
                self._lines[name] = Line(node, self.calls[name], self.scripts[name])
            try:
                self.replies[name] = await self.aggregator.nodes.join(
                    node.heartbeat(), self._callers[name], self._lines[name]
                )
                node.hear(self.replies[name])
            except WocbotsError as error:
                self.refusals[name] = error
                await self._end_node(name)

    async def _end_node(self, name):
        if line := self._lines.get(name):
            line.end("connection lost")
        if node := self.nodes.pop(name, None):
            node.close()

    async def _end_aggregator(self):
        self.aggregator = None
        for line in self._lines.values():
            line.end("connection lost")
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._stack.close()
