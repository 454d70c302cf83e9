"""How a round reaches its agents."""

from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from wocbots.crowd.arena.walk import Venue, Walk
from wocbots.crowd.pushes import Pushes
from wocbots.crowd.transcript import RoundContext, Transcript
from wocbots.data.arrays import Floats
from wocbots.errors import AgentError

T = TypeVar("T")


class ReplacedError(AgentError):
    """An agent's node failed, and the link has turned to another. The round is run again with the agent."""


class Link(Protocol):
    """Carries the calls on one batch of rows, to all agents at once. If one fails, it raises an AgentError."""

    @property
    def pushes(self) -> Sequence[Pushes]:
        """Return the pushes that came with the opinions since `truth` or `meet`, if the batch wants reasons."""

    def absent(self) -> Mapping[str, str]:
        """Return the agents that can't be reached now, and why."""

    def refusals(self) -> Mapping[str, tuple[str, ...]]:
        """Return, for each agent that can be reached, the parties that may not hear it."""

    async def truth(self, context: RoundContext) -> Transcript:
        """Collect the first opinion that each agent on the roster shows. The context then says who is `early`."""

    async def update_prediction(self, heard: Mapping[tuple[int, str], Floats]) -> Sequence[Floats]:
        """Send what may be heard (inputs, rows), by stage and agent, and return the second thoughts in that order."""

    async def should_interact(self, agents: Sequence[str]) -> Mapping[str, tuple[str, ...]]:
        """Return the members of the crowd whom each of these agents declines."""

    async def walk(self, venue: Venue) -> Walk:
        """Have the walkers propose their moves, and have those validated."""

    async def meet(self, context: RoundContext) -> Transcript:
        """Have the agents form first opinions, and then hold the walk's meetings directly with each other."""


def run_now(steps: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never waits. `asyncio.run` would refuse where a loop is running, as in a notebook."""
    try:
        steps.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("only a link within this process can do without an event loop")
