"""The agents that a node serves, and the calls that they answer."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from time import time
from uuid import uuid4

from wocbots.calls.erasure import ErasureCalls
from wocbots.calls.matching import MatchingCalls
from wocbots.calls.node import Heartbeat, HeartbeatReply
from wocbots.calls.rounds import Answer, Rows
from wocbots.calls.training import TrainingCalls
from wocbots.crowd.agent import Agent, Model, Reading, columns_of
from wocbots.crowd.pushes import Wording, read_wordings
from wocbots.crowd.rules.registry import rules_of
from wocbots.data.cells import Categories
from wocbots.data.read.toml import read_toml
from wocbots.errors import InputError, NotFoundError, StateError, did_you_mean
from wocbots.party.meetings import HostedMeetings
from wocbots.party.rounds import HostedRounds, Thinking
from wocbots.store.for_nodes import live_crowds, served_agents, stored_models
from wocbots.store.location import Location
from wocbots.store.models import Key


class HostedAgents:
    """Answers the `NodeCalls` for trained agents whose columns come with each round."""

    ended = ""  # a node in this process has no connection to lose

    def __init__(self, agents: Sequence[Agent], models: dict[Key, Model], needs_port: bool = False) -> None:
        self.id = uuid4().hex
        self.started_at = time()
        self.is_stopping = False
        self.agents = {agent.name: agent for agent in agents}
        self.models = models
        self.needs_port = needs_port  # for direct meetings
        self.address = ""  # at which other agents reach it
        self.wordings: dict[str, Wording] = {}
        self.rounds = self.walks = HostedRounds(self)
        self.meetings = HostedMeetings(self)

    @property
    def matching(self) -> MatchingCalls:
        raise StateError("This node serves a crowd file, and holds no ids of its own.")

    @property
    def training(self) -> TrainingCalls:
        raise StateError("This node serves a crowd file, and holds no rows to learn from.")

    @property
    def erasure(self) -> ErasureCalls:
        raise StateError("This node serves a crowd file, and keeps nothing of any id.")

    async def share_listening(self, agent: str, version: str) -> Sequence[object]:
        raise StateError("This node serves a crowd file, which says what its agents hear.")

    async def load_models(self) -> Mapping[str, Sequence[str]]:
        return self.all_versions()

    @property
    def trouble(self) -> str:
        """Return why the node is not healthy, whatever its aggregators say, if it is not."""
        return "The node is stopping." if self.is_stopping else ""

    async def why_unreachable(self) -> str:
        return ""

    def end(self, reason: str) -> None:
        """Do nothing, since the agents go on running and may join again."""

    def close(self) -> None:
        """Finish what is being written."""

    def heartbeat(self) -> Heartbeat:
        return Heartbeat(
            self.id,
            self.agents,
            self.all_versions(),
            self.address,
            started_at=self.started_at,
            stopping=self.is_stopping,
        )

    def hear(self, reply: HeartbeatReply) -> None:
        """Take the answer to a heartbeat."""

    def agent(self, name: str) -> Agent:
        if name not in self.agents:
            raise NotFoundError(f'This node serves no agent "{name}".')
        return self.agents[name]

    def versions(self, name: str) -> list[str]:
        return [version for agent, version in list(self.models) if agent == name]

    def all_versions(self) -> dict[str, list[str]]:
        return {name: self.versions(name) for name in self.agents}

    def model(self, name: str, version: str) -> Model:
        if (name, version) not in self.models:
            raise NotFoundError(f'{name} has no model "{version}".')
        return self.models[name, version]

    def read_reasons(self, path: Path) -> None:
        """Take the words for the columns from their owner's file. Without any, a reason names just the party."""
        columns = [
            *columns_of(self.agents.values()),
            *(name for each in self.models.values() for name in each.encoders),
        ]
        self.wordings = read_wordings(read_toml(path), columns, path)

    def may_block(self, rows: Rows) -> bool:
        """Return whether `read` may take long, however few the rows."""
        return False

    def read(self, rows: Rows, may_wait: bool) -> tuple[Thinking, Answer]:
        """Return an agent's reading of the rows, and its first opinion. Cells that came with a round are no secret."""
        model, table = self.model(rows.agent, rows.version), {each.name: each.cells for each in rows.columns}
        for column in model.columns:
            cells = table.get(column.name)
            if cells is None or isinstance(cells, Categories) != (column.kind == "category"):
                raise InputError(f'{rows.agent} needs the {column.kind} column "{column.name}".')
        reading = Reading(model, table, {}, rows.version)
        return Thinking(reading), Answer(reading.first_opinion(), unseen=reading.unseen())


def agents_from(location: Location, names: Sequence[str]) -> HostedAgents:
    """Return these agents of a stored crowd, or all whose models it holds."""
    if not (agents := served_agents(crowds := live_crowds(location))):
        raise InputError(f"{location} holds no agent's model. A party serves its own, with --data.")
    for name in set(names) - agents.keys():
        raise InputError(f'{location} has no agent "{name}". {did_you_mean(name, agents)}')
    chosen = [agents[name] for name in names or agents]
    for agent in chosen:
        agent.policies.check()
    needs_port = any(rules_of(crowd).meets_directly for crowd in crowds)
    return HostedAgents(chosen, stored_models(location, names or agents), needs_port)
