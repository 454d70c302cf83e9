"""A round's link to agents on nodes."""

from collections.abc import Awaitable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count

from prometheus_client import Counter

from wocbots.aggregator.nodes.attempt import Attempt
from wocbots.aggregator.nodes.node import (
    BLANK_RECORD,
    LONGER,
    SILENT,
    Access,
    Call,
    Node,
    NodeError,
    OverLimitError,
    ask_all,
)
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.nodes.paper.meetings import hold_meetings, with_meetings
from wocbots.crowd.answers import Batch
from wocbots.crowd.arena.walk import Venue, Walk
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.link import ReplacedError
from wocbots.crowd.pushes import Pushes
from wocbots.crowd.transcript import RoundContext, Transcript
from wocbots.data.arrays import Floats
from wocbots.errors import AgentError
from wocbots.logs import current_round

_REPLACED = Counter(
    "wocbots_nodes_replaced", "Times that another node stood in for one that failed", ["agent"]
)


class RemoteLink:
    """Carries a round's calls to nodes, and keeps track of who failed.

    Each attempt uses one node for each agent. If that fails, the next attempt uses another node of the agent.

    `timeout` is the most seconds to wait for an agent at each exchange. An agent that has been silent only for less
    than `patience` is asked again, however short this round's own wait.
    """

    def __init__(self, crowd: Crowd, batch: Batch, nodes: Nodes, timeout: float, patience: float = 0) -> None:
        self.nodes: dict[str, Node] = {}  # of the agents who were found present
        self.pinned: Mapping[str, Node] = {}  # of the agents that no other node may stand in for
        self.failed: dict[str, Node] = {}  # of the agents for whom none could
        self.excluded: list[str] = []  # who might have answered a smaller request, or a more patient one
        self.stay_absent: Mapping[str, str] = {}  # who missed an earlier round of the request, and why
        self.shows_records = False  # even to a party that is not in-house, though they are counts of labels
        self._crowd = crowd
        self._batch = batch
        self._registry = nodes.registry
        self._matcher = nodes.matcher
        self._walks = nodes.walks
        self._timeout = timeout
        self._patience = max(timeout, patience)
        self._attempt_ids = (f"{current_round()}/{number}" for number in count(1))
        self._attempt: Attempt | None = None
        self._turn = next(nodes.registry.turns)
        self._failed_nodes: set[Node] = set()

    @property
    def pushes(self) -> Sequence[Pushes]:
        return self._attempt.pushes if self._attempt else ()

    def absent(self) -> dict[str, str]:
        return {
            **self._registry.absent(self._crowd, self._patience, self._choose_nodes()),
            **self.stay_absent,
        }

    def refusals(self) -> dict[str, tuple[str, ...]]:
        return self._registry.refusals()

    async def truth(self, context: RoundContext) -> Transcript:
        with self._noting_failure():
            return await self._begin().first_opinions(context, lambda calls, rows: calls.rounds.truth(rows))

    async def update_prediction(self, heard: Mapping[tuple[int, str], Floats]) -> list[Floats]:
        assert self._attempt, "second thoughts follow first opinions"
        with self._noting_failure():
            return await self._attempt.second_thoughts(heard)

    async def should_interact(self, agents: Sequence[str]) -> dict[str, tuple[str, ...]]:
        records = self._crowd.trust.records

        def call(node: Node, name: str) -> Awaitable[Sequence[str]]:
            is_shown = self.shows_records or node.access is Access.IN_HOUSE
            shown = records if is_shown else dict.fromkeys(records, BLANK_RECORD)
            return node.calls.rounds.should_interact(name, shown)

        with self._noting_failure():
            calls = [Call(self.nodes[name], name, call(self.nodes[name], name)) for name in agents]
            answers = zip(agents, await ask_all(calls, self._timeout), strict=True)
        return {name: tuple(sorted(records.keys() & declined)) for name, declined in answers}

    async def walk(self, venue: Venue) -> Walk:
        with self._noting_failure():
            return await self._walks.walk(venue, self.nodes, self._timeout)

    async def meet(self, context: RoundContext) -> Transcript:
        with self._noting_failure():
            first, answers = await hold_meetings(self._crowd, context, self._begin())
        return with_meetings(first, answers, self._registry.failed_pairs)

    def close(self) -> None:
        """Call the latest attempt off. An agent forgets a finished round by itself."""
        if attempt := self._attempt:
            for name in attempt.opened:
                node = attempt.nodes[name]
                node.tell(node.calls.rounds.close_round(attempt.id, name))
        self._attempt = None

    def _choose_nodes(self) -> dict[str, Node]:
        chosen = self._registry.choose(self._crowd, self._patience, self._failed_nodes, self._turn)
        self.nodes = {**self.nodes, **chosen, **self.pinned}
        return chosen

    def _begin(self) -> Attempt:
        self.close()
        self._attempt = Attempt(
            next(self._attempt_ids), self._crowd, self._batch, self.nodes, self._matcher, self._timeout
        )
        return self._attempt

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except AgentError as failure:
            if not isinstance(failure, OverLimitError) and self._replace_node(failure):
                raise ReplacedError(failure.agent, failure.reason) from None
            self.failed[failure.agent] = self.nodes[failure.agent]
            was_hurried = failure.reason == SILENT and self._patience > LONGER * self._timeout
            if was_hurried or isinstance(failure, OverLimitError):
                self.excluded.append(failure.agent)
            raise

    def _replace_node(self, failure: AgentError) -> bool:
        """Turn from the node that failed to one that has not, and return whether the agent has such a node."""
        # Rounds share a walk, so the node that failed may be another round's.
        node = failure.node if isinstance(failure, NodeError) else self.nodes[failure.agent]
        self._failed_nodes.add(node)
        self._choose_nodes()
        stand_in = self.nodes[failure.agent]
        if is_replaced := stand_in not in self._failed_nodes:
            _REPLACED.labels(failure.agent).inc()
        return is_replaced
