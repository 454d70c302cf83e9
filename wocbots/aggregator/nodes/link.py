"""A round's link to agents in other processes."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

import numpy as np

from wocbots.aggregator.nodes.id_matching import IdMatcher, blind_nodes
from wocbots.aggregator.nodes.node import LONGER, LONGEST_NOTE, SILENT, Call, Node, OverLimitError, ask_all
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.nodes.shown_rows import ShownRows
from wocbots.aggregator.nodes.walks import Walks
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import Batch
from wocbots.crowd.arena.walk import Meeting, Venue, Walk, meetings_of
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.limits import LONGEST_REASON
from wocbots.crowd.pushes import Pushes, Wording
from wocbots.crowd.rules.paper.debate import snapshots_for
from wocbots.crowd.transcript import RoundContext, Transcript, transcript_of
from wocbots.data.arrays import Bools, Floats
from wocbots.errors import AgentError, InputError
from wocbots.logs import current_round
from wocbots.rpc.messages.fields import pack, pack_columns, pack_times, to_message, unpack
from wocbots.v1 import agent_pb2 as pb
from wocbots.v1 import crowd_pb2, data_pb2

T = TypeVar("T")


class RemoteLink:
    """`timeout` is the most seconds to wait for an agent at each exchange. One that has been silent only for less
    than `patience` is asked again, however short this round's own wait.

    A party that is not in-house is shown only the rows whose ids it holds, and is not called if there are none.
    """

    def __init__(
        self,
        crowd: Crowd,
        batch: Batch,
        registry: NodeRegistry,
        walks: Walks,
        matcher: IdMatcher,
        timeout: float,
        patience: float = 0,
    ) -> None:
        self.nodes: dict[str, Node] = {}  # of the agents who were found present
        self.failed: dict[str, Node] = {}
        self.kept_out: list[str] = []  # who might have answered a smaller request, or a more patient one
        self.pushes: list[Pushes] = []
        self.stay_absent: Mapping[str, str] = {}  # who missed an earlier round of the request, and why
        self.shows_records = False  # even to a party that is not in-house, though they are counts of labels
        self._crowd = crowd
        self._batch = batch
        self._registry = registry
        self._walks = walks
        self._matcher = matcher
        self._timeout = timeout
        self._patience = max(timeout, patience)
        self._shown: dict[str, ShownRows] = {}
        self._unheld: dict[str, Bools] = {}  # among the rows shown, by the party's own word
        self._attempts = (f"{current_round()}/{number}" for number in count(1))
        self._attempt = ""
        self._open: list[str] = []  # agents who remember this attempt

    def absent(self) -> dict[str, str]:
        absent = {**self._registry.absent(self._crowd, self._patience), **self.stay_absent}
        present = [agent.name for agent in self._crowd.on_nodes if agent.name not in absent]
        self.nodes |= {name: self._registry.nodes[name] for name in present}
        return absent

    def refusals(self) -> dict[str, tuple[str, ...]]:
        return {name: node.refuses for name, node in self.nodes.items()}

    async def truth(self, context: RoundContext) -> Transcript:
        def call(name: str) -> Awaitable[pb.TruthResponse | pb.OpenRoundResponse]:
            if self._crowd.agent(name).solitary:
                return self._open_round(name)
            return self.nodes[name].stub.Truth(pb.TruthRequest(**self._rows_for(name)))

        return await self._first_opinions(context, call)

    async def update_prediction(self, stage: int, heard: Mapping[str, Floats]) -> list[Floats]:
        def call(name: str) -> Awaitable[pb.UpdatePredictionResponse]:
            inputs = self._shown[name].cut(heard[name])
            inputs = np.where(self._unheld[name], 0, inputs) if name in self._unheld else inputs
            request = pb.UpdatePredictionRequest(
                round=self._attempt,
                agent=name,
                stage=stage,
                heard=pack(inputs),
                wants_pushes=bool(self._batch.reasons),
            )
            return self.nodes[name].stub.UpdatePrediction(request)

        answers = await self._exchange(self._with_rows(heard), call)
        for name, answer in answers.items():
            self._note_pushes(name, stage, answer.pushes)
        said = {name: each.opinion for name, each in answers.items()}
        return [self._unpack(name, said.get(name, b""), "Its second thought") for name in heard]

    async def should_interact(self, agents: Sequence[str]) -> dict[str, tuple[str, ...]]:
        def call(name: str) -> Awaitable[pb.ShouldInteractResponse]:
            is_shown = self.shows_records or not self.nodes[name].is_blind
            records = self._records if is_shown else dict.fromkeys(self._records, crowd_pb2.Record())
            return self.nodes[name].stub.ShouldInteract(
                pb.ShouldInteractRequest(agent=name, records=records, round=current_round())
            )

        answers = await self._exchange(agents, call)
        return {name: tuple(sorted(self._records.keys() & each.declined)) for name, each in answers.items()}

    async def walk(self, venue: Venue) -> Walk:
        with self._noting_failure():
            return await self._walks.walk(venue, self.nodes, self._timeout)

    async def meet(self, context: RoundContext) -> Transcript:
        snapshots = snapshots_for(self._crowd, context)
        own = {name: meetings_of(name, context.walk.meetings) for name in context.walk.paths}

        def call(name: str) -> Awaitable[pb.OpenRoundResponse]:
            engagements = [self._engagement(name, *each) for each in own.get(name, {}).items()]
            return self._open_round(
                name, engagements=engagements, standing=to_message(snapshots[name], pb.Standing)
            )

        return await self._hold_meetings(await self._first_opinions(context, call), own)

    def close(self) -> None:
        """An agent forgets a finished round by itself, but not one that was called off."""
        for name in filter(self._registry.nodes.__contains__, self._open):
            node = self._registry.nodes[name]
            node.tell(node.stub.CloseRound(pb.CloseRoundRequest(round=self._attempt, agent=name)))
        self._open = []

    async def _first_opinions(
        self, context: RoundContext, call: Callable[[str], Awaitable[pb.TruthResponse | pb.OpenRoundResponse]]
    ) -> Transcript:
        self.close()
        self._attempt, rows = next(self._attempts), self._batch.rows
        self.pushes = []
        await self._match_ids(context.roster)
        asked = self._with_rows(context.roster)
        self._open = [name for name in asked if not self._crowd.agent(name).solitary]
        answers = await self._exchange(asked, call)
        context = self._with_data_notes(context, answers)
        transcript = transcript_of(context, np.empty((1, len(context.roster), rows), np.float32))
        unseen: dict[str, Bools] = {}
        for place, name in enumerate(context.roster):
            answer, shown = answers.get(name, pb.TruthResponse()), self._shown[name]
            transcript.opinions[0, place] = self._unpack(name, answer.opinion, "Its opinion")
            transcript.unheld[place] = ~shown.flags
            if answer.unheld:
                transcript.unheld[place] |= (
                    self._unpack(name, answer.unheld, "Its unheld rows", dtype="i1") != 0
                )
                self._unheld[name] = shown.cut(transcript.unheld[place])
            unseen |= self._unseen(self._crowd.agent(name), answer)
            self._note_pushes(name, 0, answer.pushes)
        return replace(transcript, unseen=unseen)

    async def _match_ids(self, roster: Iterable[str]) -> None:
        self._shown, self._unheld = dict.fromkeys(roster, ShownRows(np.ones(self._batch.rows, bool))), {}
        if blind := blind_nodes({name: self.nodes[name] for name in roster}):
            with self._noting_failure():
                held = await self._matcher.begin(blind, self._batch.ids, self._timeout).held()
            shown = {node: ShownRows(flags) for node, flags in held.items()}
            self._shown |= {name: shown[self.nodes[name]] for name in roster if self.nodes[name] in shown}

    def _with_rows(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self._shown[name].count]

    def _note_pushes(self, name: str, stage: int, pushes: Sequence[pb.Push]) -> None:
        if not (pushes and self._batch.reasons):
            return
        longest = max(len(text) for each in pushes for text in (each.positive, each.negative))
        agent = self._crowd.agent(name)
        if len(pushes) > len(agent.columns) or (agent.party and longest > LONGEST_REASON):
            with self._noting_failure():
                raise AgentError(name, "malformed answer: Its reasons are too many or too long.")
        wordings = tuple(Wording(each.positive, each.negative) for each in pushes)
        values = [self._unpack(name, each.values, "Its pushes") for each in pushes]
        self.pushes.append(Pushes(name, stage, wordings, np.array(values)))

    def _with_data_notes(
        self, context: RoundContext, answers: Mapping[str, pb.TruthResponse | pb.OpenRoundResponse]
    ) -> RoundContext:
        """A party that was not asked counts too, since its stale copy may be why it lacks these ids."""
        notes = {}
        for name in context.roster:
            data, party = self.nodes[name].data, self._crowd.agent(name).party
            if note := answers[name].data_note if name in answers else data and data.note:
                notes[party] = f"{party}: {note[:LONGEST_NOTE]}."
        return replace(context, data_notes=notes) if notes else context

    def _unseen(self, agent: Agent, answer: pb.TruthResponse | pb.OpenRoundResponse) -> dict[str, Bools]:
        counts = answer.unseen if isinstance(answer, pb.OpenRoundResponse) else {}
        found = {column: np.arange(self._batch.rows) < count for column, count in counts.items()}
        for column, flags in answer.unseen_rows.items():
            found[column] = self._unpack(agent.name, flags, "Its unseen cells", dtype="i1") != 0
        prefix = f"{agent.party}: " if agent.party else ""
        return {prefix + column: rows for column, rows in found.items() if column in agent.columns}

    async def _hold_meetings(self, first: Transcript, own: Mapping[str, Mapping[int, Meeting]]) -> Transcript:
        """An agent gets as long again as its meetings may take, so one that waited in vain can still say so."""

        def call(name: str) -> Awaitable[pb.DeliberateResponse]:
            request = pb.DeliberateRequest(round=self._attempt, agent=name, patience=self._timeout)
            return self.nodes[name].stub.Deliberate(request)

        answers, meetings = await self._exchange(list(own), call, waits=2), first.context.walk.meetings
        failed = {number for name, each in answers.items() for number in own[name].keys() & each.failed}
        self._registry.failed_pairs.note(meetings[number] for number in sorted(failed))
        if failed:  # a meeting can't be made up for, so one of its agents sits out
            raise AgentError(*next(iter(self._registry.failed_pairs.to_drop(own).items())))
        beliefs = np.full((len(meetings), 2, 2, first.rows), np.nan, np.float32)
        for name, answer in answers.items():
            held = self._unpack(name, answer.beliefs, "Its beliefs", len(own[name]), 2).clip(-1, 1)
            held[:, 1, np.isnan(first.by_author()[name][0])] = np.nan
            beliefs[list(own[name]), [int(each.guest == name) for each in own[name].values()]] = held
        declined = {number for name, each in answers.items() for number in own[name].keys() & each.declined}
        context = replace(first.context, declined=tuple(sorted(declined)))
        return replace(first, context=context, beliefs=beliefs)

    async def _exchange(
        self, names: Sequence[str], call: Callable[[str], Awaitable[T]], waits: int = 1
    ) -> dict[str, T]:
        with self._noting_failure():
            calls = [Call(self.nodes[name], name, call(name)) for name in names]
            return dict(zip(names, await ask_all(calls, waits * self._timeout), strict=True))

    def _open_round(self, name: str, **meetings: Any) -> Awaitable[pb.OpenRoundResponse]:
        return self.nodes[name].stub.OpenRound(pb.OpenRoundRequest(**self._rows_for(name), **meetings))

    def _rows_for(self, name: str) -> dict[str, Any]:
        """A party's agent gets the ids that it may be shown, and any other just its own columns."""
        agent, batch, shown = self._crowd.agent(name), self._batch, self._shown[name]
        fields = {"round": self._attempt, "agent": name, "version": agent.version, "rows": shown.count}
        fields["wants_pushes"] = bool(batch.reasons)
        if agent.party:
            return fields | {
                "ids": shown.ids(batch.ids),
                "times": pack_times(batch.times, shown.flags),
                "purpose": "decision" if batch.is_in_earnest else "what-if",
            }
        return fields | {"table": data_pb2.Table(columns=[self._columns[each] for each in agent.columns])}

    def _engagement(self, name: str, number: int, meeting: Meeting) -> pb.Engagement:
        node = self.nodes[partner := meeting.partner_of(name)]
        return pb.Engagement(
            meeting=number,
            calls=meeting.caller == name,
            partner=partner,
            address=node.address,
            identity=node.host,
        )

    def _unpack(self, name: str, data: bytes, what: str, *shape: int, dtype: str = "<f4") -> Floats:
        """On all the batch's rows. Those that the agent was not shown get NaN, or 0 for flags."""
        shown = self._shown[name]
        with self._noting_failure():
            try:
                answer = unpack(data, what, *shape, shown.count, dtype=dtype)
                return shown.spread(answer, np.nan if answer.dtype.kind == "f" else 0)
            except InputError as error:
                raise AgentError(name, f"malformed answer: {error}") from None

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except AgentError as failure:
            self.failed[failure.agent] = self.nodes[failure.agent]
            was_hurried = failure.reason == SILENT and self._patience > LONGER * self._timeout
            if was_hurried or isinstance(failure, OverLimitError):
                self.kept_out.append(failure.agent)
            raise

    @cached_property
    def _columns(self) -> dict[str, data_pb2.TableColumn]:
        return pack_columns(self._batch.table)

    @cached_property
    def _records(self) -> dict[str, crowd_pb2.Record]:
        return {name: to_message(each, crowd_pb2.Record) for name, each in self._crowd.trust.records.items()}
