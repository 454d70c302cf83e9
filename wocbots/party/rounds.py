"""A node's side of rounds and walks, and what it remembers between the calls of a round."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from wocbots.calls.rounds import Answer, Rows, reshaped
from wocbots.calls.walks import Turn
from wocbots.cores import small_requests
from wocbots.crowd.agent import Reading
from wocbots.crowd.arena.moving import View
from wocbots.crowd.arena.ruling import Proposal, Ruling, rule_on
from wocbots.crowd.limits import ROWS_A_REQUEST, require_within
from wocbots.crowd.pooling.trust import Record
from wocbots.crowd.pushes import Pushes, pushes_of
from wocbots.data.arrays import Floats
from wocbots.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from wocbots.party.hosted_agents import HostedAgents

log = logging.getLogger(__name__)

T = TypeVar("T")

ROWS_WORTH_A_THREAD = 500
ROUND_SECONDS = 120  # after which a round that was neither finished nor closed is forgotten
ROUNDS_AN_AGENT = 64


@dataclass
class Thinking:
    """An agent's reading in one round, and the last second thought that it gave."""

    reading: Reading
    allowed: Callable[[Floats], Floats]  # returns a second thought, or raises if it may not be given
    stage: int = 0


class OpenRounds:
    """The state of each agent in each round that is under way."""

    def __init__(self, agents: int) -> None:
        self._most = ROUNDS_AN_AGENT * agents
        self._open: dict[tuple[str, str], tuple[object, asyncio.TimerHandle, Callable[[], None] | None]] = {}

    def __len__(self) -> int:
        return len(self._open)

    def open(self, rows: Rows, state: object, on_close: Callable[[], None] | None = None) -> None:
        require_within(len(self._open) + 1, self._most, "open rounds", "Close some.")
        if (key := (rows.round, rows.agent)) not in self._open:
            expiry = asyncio.get_running_loop().call_later(ROUND_SECONDS, self.close, *key)
            self._open[key] = state, expiry, on_close

    def find(self, round_id: str, agent: str, kind: type[T]) -> T:
        state, *_ = self._open.get((round_id, agent), (None,))
        if not isinstance(state, kind):
            raise NotFoundError(f'No such round "{round_id}" is open for "{agent}".')
        return state

    def close(self, round_id: str, agent: str) -> None:
        if (round_id, agent) in self._open:
            _, expiry, on_close = self._open.pop((round_id, agent))
            expiry.cancel()
            if on_close:
                on_close()


class HostedRounds:
    """Answers the `RoundCalls` and the `WalkCalls`."""

    def __init__(self, host: "HostedAgents") -> None:
        self.open = OpenRounds(len(host.agents))
        self._host = host

    async def truth(self, rows: Rows) -> Answer:
        behaviour = self._host.agent(rows.agent).behaviour
        reading, answer = await self.first_opinion(rows)
        shown = behaviour.show(answer.log_odds)
        if reading.model.thoughts:
            check = partial(self._host.thought_check, rows, reading, answer.log_odds)
            allowed = await compute(check, rows.count >= ROWS_WORTH_A_THREAD)
            self.open.close(rows.round, rows.agent)
            self.open.open(rows, Thinking(reading, allowed))
        return replace(
            answer, log_odds=shown, hears_first_opinions_only=reading.model.hears_first_opinions_only
        )

    async def first_opinion(self, rows: Rows) -> tuple[Reading, Answer]:
        """Return the agent's reading of the rows, and its opinion before its truth policy has a say."""
        require_within(rows.count, ROWS_A_REQUEST, "rows in one round", "Send fewer.")
        if not rows.count:
            raise InputError("A round needs at least one row.")
        if rows.count < ROWS_WORTH_A_THREAD:
            small_requests.note()
        slow = rows.count >= ROWS_WORTH_A_THREAD or self._host.may_block(rows)
        reading, answer = await compute(lambda: self._host.read(rows), slow)
        if rows.wants_pushes:
            answer = replace(answer, pushes=await self._pushes(rows.agent, reading, 0))
        return reading, answer

    async def update_prediction(
        self,
        round_id: str,
        agent: str,
        stage: int,
        heard: Floats,
        wants_pushes: bool,
        next_heard: Floats | None = None,
    ) -> Answer:
        """Give each second thought once a round, or a caller could probe the model at will and leave no trace."""
        behaviour, thinking = self._host.agent(agent).behaviour, self.open.find(round_id, agent, Thinking)
        reading = thinking.reading
        heard = reshaped(heard, "What was heard", *reading.shape_heard(stage))
        if stage <= thinking.stage:
            raise InputError(f"{agent} has given second thought {stage} in this round already.")
        thinking.stage = stage
        if stage == len(reading.model.thoughts):
            self.open.close(round_id, agent)
        slow = heard.shape[1] >= ROWS_WORTH_A_THREAD
        thought = await compute(lambda: thinking.allowed(reading.second_thought(stage, heard)), slow)
        pushes = await self._pushes(agent, reading, stage) if wants_pushes else None
        shown, later = behaviour.show(thought), None
        if next_heard is not None:
            later = await self.update_prediction(round_id, agent, stage + 1, next_heard, wants_pushes)
        return Answer(shown, pushes, next=later)

    async def close_round(self, round_id: str, agent: str) -> None:
        self.open.close(round_id, agent)

    async def should_interact(self, agent: str, records: Mapping[str, Record]) -> Sequence[str]:
        return self._host.agent(agent).behaviour.declined(records)

    async def update_trust(self, agent: str, record: Record) -> None:
        facts = {"agent": self._host.agent(agent).name, "trust": record.trust, "suspended": record.suspended}
        log.log(logging.WARNING if record.suspended else logging.INFO, "trust changed", extra=facts)

    async def propose_move(self, agent: str, turn: Turn) -> Proposal:
        walker, view = self._host.agent(agent), View(agent, turn.venue, turn.step, turn.positions)
        # A user's own policy may be slow, and must not hold up the node's rounds.
        return await compute(lambda: walker.behaviour.propose(view), not walker.policies.walk_is_built_in)

    async def confirm_moves(self, turn: Turn, proposals: Sequence[Proposal]) -> Ruling:
        if not set(turn.positions.values()) <= turn.venue.plan.room_of.keys():
            raise InputError("An agent is said to stand outside the floor plan.")
        return rule_on(turn.venue.plan, turn.positions, proposals)

    async def _pushes(self, agent: str, reading: Reading, stage: int) -> Pushes:
        return await asyncio.to_thread(
            pushes_of, self._host.agent(agent), reading, stage, self._host.wordings
        )


async def compute(work: Callable[[], T], slow: bool) -> T:
    """Do the work, on a thread if it is slow, so that the node keeps its heartbeat and its other rounds."""
    return await asyncio.to_thread(work) if slow else work()
