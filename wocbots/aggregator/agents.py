"""Where a crowd's agents run: on nodes, or in this process. The aggregator does all else in the same way for both."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TypeVar

from wocbots.access import Identity
from wocbots.aggregator.nodes.node import BLANK_RECORD, Access, Node
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.nodes.replicas import differences, in_service, statuses
from wocbots.aggregator.predict.coordinator import Coordinator, RoundOptions
from wocbots.aggregator.predict.fair_share import RequestLimit, Turns
from wocbots.aggregator.predict.request_batch import Decided
from wocbots.aggregator.predict.requests import Request
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import Member
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.tally import tally
from wocbots.errors import InputError, StateError, did_you_mean
from wocbots.store.store import Store

T = TypeVar("T")

THREADS = 4  # that work for callers at once
REJOIN_SECONDS = 10  # the most that a promotion waits for nodes, just after start-up


class Agents(ABC):
    required: Collection[str] = ()  # the parties without which no verdict is given

    @abstractmethod
    async def decide(self, crowd: Crowd, request: Request, caller: Identity | None) -> list[Decided]:
        """Hold the rounds for a request whose rows have been read."""

    @abstractmethod
    def whereabouts(self, crowd: Crowd | None) -> tuple[Sequence[Member], Sequence[str]]:
        """Return each agent's state, and notes on any absence that stops all verdicts."""

    @abstractmethod
    def require_models(self, crowd: Crowd, changed: Sequence[Agent]) -> None:
        """Raise unless these agents could serve their models of this release now."""

    def require_members(self, crowd: Crowd, release: str) -> None:
        """Raise if the crowd lacks a required party. `release` names the crowd at the start of the error message."""
        for party in (each for each in self.required if not crowd.agents_of(each)):
            known = dict.fromkeys(agent.party or agent.name for agent in crowd.agents)
            raise StateError(
                f'{release} has no party "{party}", so with --require {party} it would give no verdict. '
                f"{did_you_mean(party, known)} Start the aggregator without that, or with another name."
            )

    def never_asked(self, crowd: Crowd) -> Sequence[str]:
        """Return the agents that no round here can reach."""
        return ()

    async def compute(self, work: Callable[[], T], caller: str = "", slow: bool = True) -> T:
        """Do some of a caller's work without holding up other requests."""
        return work()

    async def settle(self, live: Crowd, coming: Crowd) -> None:  # noqa: B027
        """Give agents that are on their way a moment to arrive, and to load the models of the `coming` release."""

    def went_live(self, crowd: Crowd, earlier: Crowd) -> None:  # noqa: B027
        """Tell the agents what a new live release means for them."""


class InProcessAgents(Agents):
    """The agents whose models are in the store, called as functions. Nothing here needs an event loop."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._runners: dict[int, LocalRunner] = {}  # by release

    async def decide(self, crowd: Crowd, request: Request, caller: Identity | None) -> list[Decided]:
        if crowd.version not in self._runners:
            self._runners[crowd.version] = LocalRunner(crowd, await self._store.models(crowd))
        if not (runner := self._runners[crowd.version]).models:
            raise InputError(
                f"The agents of {self._store.location} are with their parties. Ask its aggregator, as grpc://HOST:PORT."
            )
        rounds = ((part, runner.hold_round(part)) for part in request.batch.split(crowd.rows_a_round))
        return [
            Decided(
                crowd, list(part.ids) or [""] * part.rows, said, tally(crowd, said, part.table).verdicts, ""
            )
            for part, said in rounds
        ]

    def whereabouts(self, crowd: Crowd | None) -> tuple[Sequence[Member], Sequence[str]]:
        return [_member(crowd, agent, "stored", ()) for agent in crowd.agents] if crowd else (), ()

    def require_models(self, crowd: Crowd, changed: Sequence[Agent]) -> None:
        if party := next((agent.party for agent in changed if agent.party), ""):
            raise StateError(
                f"Only its aggregator can tell whether {party} holds the model of release {crowd.version}. "
                "Ask that, as grpc://HOST:PORT."
            )

    def never_asked(self, crowd: Crowd) -> Sequence[str]:
        return [agent.name for agent in crowd.agents if agent.party]


class NodeAgents(Agents):
    """The agents on the nodes that have joined."""

    def __init__(self, nodes: Nodes, options: RoundOptions, limit: RequestLimit) -> None:
        self._nodes, self._registry = nodes, nodes.registry
        self._coordinator = Coordinator(nodes, options, limit)
        self._threads = Turns(THREADS)
        self.required = nodes.registry.required

    async def decide(self, crowd: Crowd, request: Request, caller: Identity | None) -> list[Decided]:
        return await self._coordinator.decide(crowd, request, caller)

    def whereabouts(self, crowd: Crowd | None) -> tuple[Sequence[Member], Sequence[str]]:
        absent = self._registry.absent(crowd) if crowd else {}
        agents = *(crowd.agents if crowd else ()), *self._registry.newcomers(crowd)
        members = [self._member(crowd, agent, absent.get(agent.name, "")) for agent in agents]
        return members, self._registry.notes_on_required(crowd, absent) if crowd else ()

    def require_models(self, crowd: Crowd, changed: Sequence[Agent]) -> None:
        absent = self._registry.absent(crowd)
        if reasons := [f"{agent.name}: {absent[agent.name]}" for agent in changed if agent.name in absent]:
            raise StateError(
                f"Release {crowd.version} can't go live, because of {'; '.join(reasons[:10])}. Nothing has changed. "
                "Start each such node with the models and columns that it had for that release."
            )

    async def compute(self, work: Callable[[], T], caller: str = "", slow: bool = True) -> T:
        if not slow:
            return work()
        async with self._threads.turn(caller):
            return await asyncio.to_thread(work)

    async def settle(self, live: Crowd, coming: Crowd) -> None:
        await self._registry.settle(live, REJOIN_SECONDS)
        await self._nodes.load_models(coming.agents)  # since another aggregator may have just trained them

    def went_live(self, crowd: Crowd, earlier: Crowd) -> None:
        now, then = crowd.trust, earlier.trust
        for agent, node in self._thinkers(crowd):
            record = now.records[agent.name]
            if node.access is Access.IN_HOUSE:
                changed = record != then.records.get(agent.name)
            else:  # any figure that moved with one outcome would give that outcome away
                changed = now.suspended.get(agent.name) != then.suspended.get(agent.name)
                record = replace(BLANK_RECORD, suspended=record.suspended)
            if changed:
                node.tell(node.calls.rounds.update_trust(agent.name, record))

    def _thinkers(self, crowd: Crowd) -> list[tuple[Agent, Node]]:
        """Return each agent that is not solitary with each of its nodes that is present."""
        return [
            (agent, node)
            for agent in crowd.agents
            for node, absence in self._registry.absences(agent).items()
            if not (agent.solitary or absence)
        ]

    def _member(self, crowd: Crowd | None, agent: Agent, absence: str) -> Member:
        if agent.in_aggregator:
            return _member(crowd, agent, "present", ("runs in the aggregator",))
        absences = self._registry.absences(agent, meets=bool(crowd and rules_of(crowd).meets_directly))
        nodes, absence = list(absences), absence or self._registry.why_absent(agent)
        serving = in_service([node for node in nodes if not absences[node]] or nodes)
        notes = (
            absence,
            *(node.trouble for node in serving),
            *differences(nodes, agent.name),
            self._registry.failed_pairs.trouble_of(agent.name),
        )
        member = _member(
            crowd, agent, "awaited" if absence else "present", tuple(filter(None, dict.fromkeys(notes)))
        )
        return replace(
            member,
            data_age=serving[0].data_age if serving else None,
            ids_listed=next((len(node.published.tags) for node in serving if node.published), None),
            nodes=statuses(absences),
        )


def _member(crowd: Crowd | None, agent: Agent, state: str, notes: tuple[str, ...]) -> Member:
    if not (record := crowd.trust.records.get(agent.name) if crowd else None):
        return Member(agent.name, agent.party, agent.columns, "untrained", notes)
    if record.suspended:
        state, notes = "suspended", (record.suspended, *notes)
    return Member(agent.name, agent.party, agent.columns, state, notes, agent.version, record)
