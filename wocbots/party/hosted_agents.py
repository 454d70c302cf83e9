"""The agents that a node serves, and their models."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from wocbots.crowd.agent import Agent, Model, Reading, columns_of
from wocbots.crowd.pushes import Wording, pushes_of, read_wordings
from wocbots.crowd.rules.registry import rules_of
from wocbots.data.arrays import Floats
from wocbots.data.cells import Categories
from wocbots.data.read.toml import read_toml
from wocbots.errors import InputError, NotFoundError, StateError, did_you_mean
from wocbots.learners.rethinking import HeldBackRows
from wocbots.party.terms import Terms
from wocbots.rpc.messages.fields import pack, pack_pushes, unpack_finite, unpack_table
from wocbots.store.crowd.releases import Releases
from wocbots.store.models import Key, read_models
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sqlite.format import explained
from wocbots.v1 import agent_pb2 as pb

if TYPE_CHECKING:
    from wocbots.party.data.file import PartyFile
    from wocbots.party.tagging import Tagger

RowsRequest = pb.TruthRequest | pb.OpenRoundRequest


@dataclass(frozen=True)
class Opened:
    """One agent's start on a batch of rows."""

    reading: Reading
    first_opinion: Floats
    unheld: bytes = b""
    data_note: str = ""  # how the party's data may mislead on these rows

    @property
    def unseen_rows(self) -> dict[str, bytes]:
        return {name: pack(rows, "?") for name, rows in self.reading.unseen().items()}


class HostedAgents:
    """Agents whose columns come with each round. They are trained already, and learn nothing here."""

    def __init__(self, agents: Sequence[Agent], models: dict[Key, Model], needs_port: bool = False) -> None:
        self.agents = {agent.name: agent for agent in agents}
        self.models = models
        self.needs_port = needs_port  # for direct meetings
        self._wordings: dict[str, Wording] = {}
        self.held_back: HeldBackRows | None = None  # of a party's latest run of training
        self.learns_from_sums = False
        self.terms = Terms()
        self.tagger: Tagger | None = None  # a party's

    @property
    def trouble(self) -> str:
        """Anything wrong that the operator should see. It holds no cell value."""
        return ""

    @property
    def file(self) -> "PartyFile | None":
        """A party's own table."""
        return None

    @property
    def data_note(self) -> str:
        """How a party's data may mislead now. It goes with the verdicts of a round in which it is not asked."""
        return self._with_tagging_note(self.file.note if self.file else "")

    def _with_tagging_note(self, note: str) -> str:
        return "; ".join(filter(None, [note, self.tagger.note if self.tagger else ""]))

    def agent(self, name: str) -> Agent:
        if name not in self.agents:
            raise NotFoundError(f'This node serves no agent "{name}".')
        return self.agents[name]

    def versions(self, name: str) -> list[str]:
        return [version for agent, version in list(self.models) if agent == name]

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
        self._wordings = read_wordings(read_toml(path), columns, path)

    def pushes(self, name: str, reading: Reading, stage: int) -> list[pb.Push]:
        return pack_pushes(pushes_of(self.agent(name), reading, stage, self._wordings))

    def may_block(self, request: RowsRequest) -> bool:
        """Whether `open` may take long, however few the rows."""
        return False

    def open(self, request: RowsRequest) -> Opened:
        model, table = self.model(request.agent, request.version), unpack_table(request.table, request.rows)
        for column in model.columns:
            if column.name not in table or isinstance(table[column.name], Categories) != (
                column.kind == "category"
            ):
                raise InputError(f'{request.agent} needs the {column.kind} column "{column.name}".')
        reading = Reading(model, table, {}, request.version)
        return Opened(reading, reading.first_opinion())

    def close(self) -> None:
        """Finish what is being written."""

    def match_ids(self, request: pb.MatchIdsRequest) -> pb.MatchIdsResponse:
        raise StateError("This node serves a crowd file, and holds no rows of its own.")

    def learn(self, request: pb.LearnRequest) -> pb.LearnResponse:
        raise StateError("This node serves a crowd file, and holds no rows to learn from.")

    def rethink(self, request: pb.RethinkRequest) -> pb.RethinkResponse:
        if self.held_back is None:
            raise StateError("This node has not just been trained, so it has no held-back rows.")
        reading = self.held_back.reading(request.agent)
        heard = unpack_finite(request.heard, "What was heard", *reading.shape_heard(request.stage))
        return pb.RethinkResponse(opinion=pack(reading.second_thought(request.stage, heard)))

    def sum_labels(self, request: pb.SumLabelsRequest) -> pb.SumLabelsResponse:
        raise StateError("This node serves a crowd file, and holds no rows to learn from.")

    def learn_from_sums(self, request: pb.LearnFromSumsRequest) -> pb.LearnFromSumsResponse:
        raise StateError("This node serves a crowd file, and holds no rows to learn from.")

    def share_listening(self, request: pb.ShareListeningRequest) -> pb.ShareListeningResponse:
        raise StateError("This node serves a crowd file, which says what its agents hear.")


def agents_from(path: Path, names: Sequence[str]) -> HostedAgents:
    """These agents of a crowd file, or all whose models it holds."""
    with closing(CROWD_FILE.open(path)) as connection, explained(path):
        crowd = Releases(connection).live()
        agents = {agent.name: agent for agent in (crowd.on_nodes if crowd else ()) if not agent.party}
        if not (crowd and agents):
            raise InputError(f"{path} holds no agent's model. A party serves its own, with --data.")
        for name in set(names) - agents.keys():
            raise InputError(f'{path} has no agent "{name}". {did_you_mean(name, agents)}')
        chosen = [agents[name] for name in names or agents]
        for agent in chosen:
            agent.policies.check()
        return HostedAgents(
            chosen, read_models(connection, [agent.name for agent in chosen]), rules_of(crowd).meets_directly
        )
