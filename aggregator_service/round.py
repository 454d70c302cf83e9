"""One attempt at a round over gRPC. An agent that fails ends it, with an AgentError."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from uuid import uuid4

import numpy as np

from aggregator_service.node import Node, from_all
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.transcript import RoundContext, Transcript
from wocbots.crowd.trust_snapshot import trust_snapshot
from wocbots.crowd.walk import Meeting, meetings_of
from wocbots.errors import AgentError, InputError
from wocbots.rpc.messages import pack, pack_columns, seal, to_message, unpack
from wocbots.v1 import agent_pb2 as pb
from wocbots.v1 import data_pb2


class Round:
    def __init__(
        self, crowd: Crowd, context: RoundContext, nodes: Mapping[str, Node], batch: Batch, patience: float
    ) -> None:
        self.forgeries: set[tuple[str, str]] = set()  # who altered a relayed opinion, and who says so
        self._id = uuid4().hex
        self._crowd = crowd
        self._context = context
        self._roster = [agent for agent in crowd.agents if agent.name in context.roster]
        self._nodes = nodes
        self._batch = batch
        self._patience = patience
        self._meetings = {name: meetings_of(name, context.walk.meetings) for name in context.roster}
        self._columns = pack_columns(batch.table)
        self._declined = set(context.declined)
        self._failed: set[int] = set()
        self._unseen: dict[str, int] = {}
        debated = len(context.walk.meetings) * (crowd.settings.rules == "paper")
        self._opinions = np.zeros((crowd.settings.stages, len(self._roster), batch.rows), np.float32)
        self._unheld = np.zeros(self._opinions.shape[1:], bool)
        self._beliefs = np.full((debated, 2, 2, batch.rows), np.nan, np.float32)

    async def hold(self) -> Transcript:
        await from_all(self._open(place, agent) for place, agent in enumerate(self._roster))
        self._opinions[1:] = 0 * self._opinions[0]  # all that a solitary agent has to add
        if self._crowd.settings.rules == "paper":
            await self._debate()
        for stage in range(1, len(self._opinions)):
            said = {
                name: pack(each)
                for name, each in zip(self._context.roster, self._opinions[stage - 1], strict=True)
            }
            seals = {name: seal(each) for name, each in said.items()}
            call = pb.DeliberateRequest(stage=stage, seals=seals, skipped=self._declined | self._failed)
            await from_all(
                self._think_again(place, agent.name, call, said) for place, agent in self._sociable()
            )
        context = replace(self._context, declined=tuple(sorted(self._declined | self._failed)))
        return Transcript(context, self._opinions, self._unheld, self._beliefs, self._unseen)

    def failed_meetings(self) -> list[Meeting]:
        return [self._context.walk.meetings[number] for number in sorted(self._failed)]

    async def close(self) -> None:
        requests = (pb.CloseRoundRequest(round=self._id, agent=agent.name) for _, agent in self._sociable())
        calls = (self._nodes[each.agent].stub.CloseRound(each, timeout=self._patience) for each in requests)
        await asyncio.gather(*calls, return_exceptions=True)  # a node forgets the round by itself in the end

    def _sociable(self) -> Iterator[tuple[int, Agent]]:
        return ((place, agent) for place, agent in enumerate(self._roster) if not agent.solitary)

    async def _open(self, place: int, agent: Agent) -> None:
        name, node, rows = agent.name, self._nodes[agent.name], self._batch.rows
        if not agent.solitary and node.told.get(name) != self._crowd.version:
            news = pb.UpdateTrustRequest(
                agent=name, standing=to_message(trust_snapshot(self._crowd, name), pb.Standing)
            )
            await node.ask(name, node.stub.UpdateTrust(news, timeout=self._patience))
            node.told[name] = self._crowd.version
        request = pb.OpenRoundRequest(
            round=self._id,
            agent=name,
            version=agent.version,
            trust_version=self._crowd.version,
            rows=rows,
            ids=self._batch.ids if agent.party else (),
            table=None
            if agent.party
            else data_pb2.Table(columns=[self._columns[each] for each in agent.columns]),
            engagements=self._engagements(name),
        )
        answer = await node.ask(name, node.stub.OpenRound(request, timeout=self._patience))
        with _blamed_on(name):
            self._opinions[0, place] = unpack(answer.opinion, "Its opinion", rows)
            self._unheld[place] = unpack(answer.unheld or bytes(rows), "Its unheld rows", rows, dtype="i1")
        prefix = f"{agent.party}: " if agent.party else ""
        self._unseen |= {
            prefix + column: count for column, count in answer.unseen.items() if column in agent.columns
        }

    def _engagements(self, name: str) -> Iterator[pb.Engagement]:
        for number, meeting in self._meetings[name].items():
            partner = meeting.partner_of(name)
            node = self._nodes[partner]
            yield pb.Engagement(
                meeting=number,
                calls=meeting.caller == name,
                partner=partner,
                address=node.address,
                identity=node.host,
            )

    async def _deliberate(self, request: pb.DeliberateRequest) -> pb.DeliberateResponse:
        """An agent gets as long again as its meetings may take, so one that waited in vain can still say so."""
        name, node = request.agent, self._nodes[request.agent]
        request.round, request.patience = self._id, self._patience
        answer = await node.ask(name, node.stub.Deliberate(request, timeout=2 * self._patience))
        self._declined |= self._meetings[name].keys() & set(answer.declined)
        self._failed |= self._meetings[name].keys() & set(answer.failed)
        return answer

    async def _think_again(
        self, place: int, name: str, call: pb.DeliberateRequest, said: Mapping[str, bytes]
    ) -> None:
        """Whatever the meetings didn't bring is supplied, so no verdict depends on a relay or on the network."""

        def request(authors: Iterable[str]) -> pb.DeliberateRequest:
            supplied = [
                pb.Opinion(author=author, values=said[author]) for author in set(authors) & said.keys()
            ]
            return pb.DeliberateRequest(
                agent=name, stage=call.stage, seals=call.seals, skipped=call.skipped, supplied=supplied
            )

        answer = await self._deliberate(request(agent.name for agent in self._roster if agent.solitary))
        if answer.missing:
            answer = await self._deliberate(request(answer.missing))
        partners = {meeting.partner_of(name) for meeting in self._meetings[name].values()}
        self.forgeries |= {(forger, name) for forger in partners.intersection(answer.forgers)}
        with _blamed_on(name):
            thought = unpack(answer.opinion, "Its second thought", self._batch.rows)
        self._opinions[call.stage, place] = np.where(np.isnan(self._opinions[0, place]), np.nan, thought)

    async def _debate(self) -> None:
        sociable = list(self._sociable())
        answers = await from_all(
            self._deliberate(pb.DeliberateRequest(agent=agent.name, stage=1)) for _, agent in sociable
        )
        for (place, agent), answer in zip(sociable, answers, strict=True):
            meetings = self._meetings[agent.name]
            with _blamed_on(agent.name):
                beliefs = np.clip(
                    unpack(answer.beliefs, "Its beliefs", len(meetings), 2, self._batch.rows), -1, 1
                )
            beliefs[:, 1, np.isnan(self._opinions[0, place])] = np.nan
            self._beliefs[list(meetings), [int(each.guest == agent.name) for each in meetings.values()]] = (
                beliefs
            )


@contextmanager
def _blamed_on(agent: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise AgentError(agent, f"malformed answer: {error}") from None
