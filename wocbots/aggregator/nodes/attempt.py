"""One attempt at a round: sending each agent the rows that it may see, and gathering the answers."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from wocbots.aggregator.nodes.id_matching import IdMatcher, blind_nodes
from wocbots.aggregator.nodes.node import LONGEST_NOTE, Call, Node, ask_all
from wocbots.calls.node import NodeCalls
from wocbots.calls.rounds import Answer, NamedCells, Rows
from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.limits import LONGEST_REASON
from wocbots.crowd.pushes import Pushes
from wocbots.crowd.transcript import RoundContext, Transcript, transcript_of
from wocbots.data.arrays import Bools, Floats
from wocbots.errors import AgentError

T = TypeVar("T")
Array = np.ndarray[Any, Any]


class ShownRows:
    """Cuts arrays down to the rows that an agent is shown, and spreads its answers out. Rows are the last axis."""

    def __init__(self, flags: Bools) -> None:
        self.flags, self.count = flags, int(np.count_nonzero(flags))
        self.is_all = self.count == len(flags)

    def ids(self, ids: Sequence[str]) -> Sequence[str]:
        return ids if self.is_all else list(compress(ids, self.flags.tobytes()))

    def cut(self, array: Array) -> Array:
        return array if self.is_all else array.compress(self.flags, axis=-1)

    def spread(self, array: Array, blank: float) -> Array:
        if self.is_all:
            return array
        whole = np.full((*array.shape[:-1], len(self.flags)), blank, array.dtype)
        whole[..., self.flags] = array
        return whole


class Attempt:
    """Makes the calls. A party that is not in-house is shown only the rows that it holds, if there are any."""

    def __init__(
        self,
        name: str,
        crowd: Crowd,
        batch: Batch,
        nodes: Mapping[str, Node],
        matcher: IdMatcher,
        timeout: float,
    ) -> None:
        self.id = name
        self.nodes = nodes
        self.timeout = timeout
        self.pushes: list[Pushes] = []
        self.opened: list[str] = []  # the agents who remember this attempt
        self._crowd = crowd
        self._batch = batch
        self._matcher = matcher
        self._columns = {column: NamedCells(column, cells) for column, cells in batch.table.items()}
        self._shown: dict[str, ShownRows] = {}
        self._unheld: dict[str, Bools] = {}  # among the rows shown, by the party's own word

    async def first_opinions(
        self, context: RoundContext, call: Callable[[NodeCalls, Rows], Awaitable[Answer]]
    ) -> Transcript:
        await self._match_ids(context.roster)
        asked = [name for name in context.roster if self._shown[name].count]
        self.opened = [name for name in asked if not self._crowd.agent(name).solitary]
        answers = await self.ask(asked, lambda calls, name: call(calls, self._rows_for(name)))
        opinions = np.empty((self._crowd.target.outputs, len(context.roster), self._batch.rows), np.float32)
        early = tuple(
            name for name in context.roster if name not in answers or answers[name].hears_first_opinions_only
        )
        notes = self._data_notes(context, answers)
        transcript = transcript_of(replace(context, early=early, data_notes=notes), opinions)
        unseen: dict[str, Bools] = {}
        for place, name in enumerate(context.roster):
            agent, shown = self._crowd.agent(name), self._shown[name]
            opinions[:, place] = self._take(name, answer := answers.get(name))
            if not shown.is_all:
                transcript.unheld[place] = ~shown.flags
            if answer is None:
                continue
            if answer.unheld is not None:
                transcript.unheld[place] |= shown.spread(answer.unheld, False)
                self._unheld[name] = answer.unheld
            for column, flags in answer.unseen.items():
                if column in agent.columns:
                    unseen[f"{agent.party}: {column}" if agent.party else column] = shown.spread(flags, False)
        return replace(transcript, unseen=unseen) if unseen else transcript

    async def second_thoughts(self, heard: Mapping[tuple[int, str], Floats]) -> list[Floats]:
        """Make one call to each agent. If it is to think at two stages, it gets only first opinions for the last."""
        by_agent: dict[str, dict[int, Floats]] = {}
        for (stage, name), inputs in heard.items():
            if (shown := self._shown[name]).count:
                if (earlier := heard.get((stage - 1, name))) is not None:
                    inputs = inputs[self._crowd.target.outputs : len(earlier)]
                own = shown.cut(inputs)
                by_agent.setdefault(name, {})[stage] = (
                    np.where(self._unheld[name], 0, own) if name in self._unheld else own
                )

        def call(calls: NodeCalls, name: str) -> Awaitable[Answer]:
            own, stage, wants_pushes = by_agent[name], min(by_agent[name]), bool(self._batch.reasons)
            return calls.rounds.update_prediction(
                self.id, name, stage, own[stage], wants_pushes, own.get(stage + 1)
            )

        thoughts: dict[tuple[int, str], Answer | None] = {}
        for name, answer in (await self.ask(list(by_agent), call)).items():
            thoughts |= {(stage := min(by_agent[name]), name): answer, (stage + 1, name): answer.next}
        return [self._take(name, thoughts.get((stage, name))) for stage, name in heard]

    async def ask(
        self, names: Sequence[str], call: Callable[[NodeCalls, str], Awaitable[T]], waits: int = 1
    ) -> dict[str, T]:
        calls = [Call(self.nodes[name], name, call(self.nodes[name].calls, name)) for name in names]
        return dict(zip(names, await ask_all(calls, waits * self.timeout), strict=True))

    async def _match_ids(self, roster: Mapping[str, str]) -> None:
        self._shown = dict.fromkeys(roster, ShownRows(np.ones(self._batch.rows, bool)))
        if blind := blind_nodes({name: self.nodes[name] for name in roster}):
            held = await self._matcher.begin(blind, self._batch.ids, self.timeout).held()
            shown = {node: ShownRows(flags) for node, flags in held.items()}
            self._shown |= {name: shown[self.nodes[name]] for name in roster if self.nodes[name] in shown}

    def _rows_for(self, name: str) -> Rows:
        agent, batch, shown = self._crowd.agent(name), self._batch, self._shown[name]
        asked = self.id, name, agent.version, shown.count, bool(batch.reasons)
        outputs = self._crowd.target.outputs
        if not agent.party:
            return Rows(*asked, columns=[self._columns[each] for each in agent.columns], outputs=outputs)
        times = None if batch.times is None else shown.cut(batch.times)
        return Rows(
            *asked,
            shown.ids(batch.ids),
            times,
            "decision" if batch.is_recorded else "what-if",
            outputs=outputs,
        )

    def _take(self, name: str, answer: Answer | None) -> Floats:
        """Keep an agent's pushes, and return its scores on all the rows, with NaN on those that it was not shown."""
        if answer is None:
            return np.full(self._batch.rows, np.nan, np.float32)
        if answer.log_odds.shape[:-1] != self._crowd.target.shape:
            raise AgentError(name, "malformed answer: It has the wrong number of scores for each row.")
        if answer.log_odds.ndim > 1 and np.diff(np.isnan(answer.log_odds), axis=0).any():
            raise AgentError(name, "malformed answer: It has scores for only some classes of a row.")
        if pushes := answer.pushes:
            agent = self._crowd.agent(name)
            longest = max(len(text) for each in pushes.wordings for text in (each.positive, each.negative))
            if len(pushes.wordings) > len(agent.columns) or (agent.party and longest > LONGEST_REASON):
                raise AgentError(name, "malformed answer: Its reasons are too many or too long.")
            if pushes.values.shape[1:-1] != (self._crowd.target.shape if pushes.has_figures else ()):
                raise AgentError(name, "malformed answer: It has the wrong number of pushes for each row.")
            self.pushes.append(replace(pushes, values=self._shown[name].spread(pushes.values, np.nan)))
        return self._shown[name].spread(answer.log_odds, np.nan)

    def _data_notes(self, context: RoundContext, answers: Mapping[str, Answer]) -> dict[str, str]:
        """Return each party's note, even if it was not asked, since its stale copy may be why it lacks these ids."""
        notes = {}
        for name in context.roster:
            data, party = self.nodes[name].data, self._crowd.agent(name).party
            if note := answers[name].data_note if name in answers else data and data.note:
                notes[party] = f"{party}: {note[:LONGEST_NOTE]}."
        return notes
