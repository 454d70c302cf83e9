"""A node's side of rounds and walks, and what it remembers between the calls of a round."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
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
    check: Callable[[Sequence[Floats]], None] | None = (
        None  # raises if these second thoughts may not be given
    )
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
        thinking, answer = await self.first_opinion(rows)
        shown = behaviour.show(answer.log_odds)
        if thinking.reading.model.thoughts:
            self.open.close(rows.round, rows.agent)
            self.open.open(rows, thinking)
        return answer if shown is answer.log_odds else replace(answer, log_odds=shown)

    async def first_opinion(self, rows: Rows) -> tuple[Thinking, Answer]:
        """Return the agent's reading of the rows, and its opinion before its truth policy has a say."""
        require_within(rows.count, ROWS_A_REQUEST, "rows in one round", "Send fewer.")
        if not rows.count:
            raise InputError("A round needs at least one row.")
        if rows.count < ROWS_WORTH_A_THREAD:
            small_requests.note()
        slow = rows.count >= ROWS_WORTH_A_THREAD or rows.wants_pushes or self._host.may_block(rows)

        def read() -> tuple[Thinking, Answer]:
            thinking, answer = self._host.read(rows, may_wait=slow)
            if rows.wants_pushes:
                answer = replace(answer, pushes=self._pushes(rows.agent, thinking.reading, 0))
            return thinking, answer

        return await compute(read, slow)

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
        inputs = _inputs_by_stage(reading, stage, heard, next_heard)
        if stage <= thinking.stage:
            raise InputError(f"{agent} has given second thought {stage} in this round already.")
        thinking.stage = max(inputs)
        if thinking.stage == len(reading.model.thoughts):
            self.open.close(round_id, agent)

        def think() -> Answer:
            thoughts, pushes = [], []
            for number, given in inputs.items():
                thoughts.append(reading.second_thought(number, *given))
                pushes.append(self._pushes(agent, reading, number) if wants_pushes else None)
            if thinking.check:
                thinking.check(thoughts)
            shown = [behaviour.show(each) for each in thoughts]
            return Answer(shown[0], pushes[0], next=Answer(shown[1], pushes[1]) if len(shown) > 1 else None)

        return await compute(think, reading.rows >= ROWS_WORTH_A_THREAD or wants_pushes)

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

    def _pushes(self, agent: str, reading: Reading, stage: int) -> Pushes:
        return pushes_of(self._host.agent(agent), reading, stage, self._host.wordings)


def _inputs_by_stage(
    reading: Reading, stage: int, heard: Floats, next_heard: Floats | None
) -> dict[int, tuple[Floats, int]]:
    """Return what each thought hears, and where that starts among all that it could hear."""
    width, rows = reading.shape_heard(stage)
    inputs = {stage: (reshaped(heard, "What was heard", width, rows), 0)}
    if next_heard is not None:
        if not ((firsts := reading.model.first_opinions_heard) and stage == 1):
            raise InputError("The model can't give its next thought from the first opinions alone.")
        inputs[2] = reshaped(next_heard, "What was heard", len(firsts), rows), firsts.start
    return inputs


async def compute(work: Callable[[], T], slow: bool) -> T:
    """Do the work, on a thread if it is slow, so that the node keeps its heartbeat and its other rounds."""
    return await asyncio.to_thread(work) if slow else work()
