"""What a node remembers between the calls of a round."""

import asyncio
from typing import TypeVar

from agent_node.meetings import Meetings
from wocbots.crowd.agent import Reading
from wocbots.crowd.limits import require_within
from wocbots.errors import NotFoundError

State = TypeVar("State", Reading, Meetings)

ROUND_SECONDS = 120  # after which a round that was neither finished nor closed is forgotten
ROUNDS_AN_AGENT = 64


class OpenRounds:
    def __init__(self, agents: int) -> None:
        self._most = ROUNDS_AN_AGENT * agents
        self._open: dict[tuple[str, str], tuple[Reading | Meetings, asyncio.TimerHandle]] = {}

    def open(self, round_id: str, agent: str, state: Reading | Meetings) -> None:
        require_within(len(self._open) + 1, self._most, "open rounds", "Close some.")
        if (round_id, agent) not in self._open:
            expiry = asyncio.get_running_loop().call_later(ROUND_SECONDS, self.close, round_id, agent)
            self._open[round_id, agent] = state, expiry

    def find(self, round_id: str, agent: str, kind: type[State]) -> State:
        state, _ = self._open.get((round_id, agent), (None, None))
        if not isinstance(state, kind):
            raise NotFoundError(f'No such round "{round_id}" is open for "{agent}".')
        return state

    def close(self, round_id: str, agent: str) -> None:
        if (round_id, agent) in self._open:
            state, expiry = self._open.pop((round_id, agent))
            expiry.cancel()
            if isinstance(state, Meetings):
                state.close()
