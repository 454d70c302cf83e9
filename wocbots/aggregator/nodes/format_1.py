"""Finishing the migration of a crowd of format 1, in which only a party's own file said what its agents hear."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from wocbots.aggregator.nodes.node import Node
from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.hearing import Hearing, Listening, hear
from wocbots.crowd.pooling.pool import Pool
from wocbots.crowd.rules.registry import rules_of
from wocbots.data.arrays import Ints
from wocbots.errors import AgentError, InputError, StateError
from wocbots.rpc.messages.fields import from_message
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.store import Store
from wocbots.v1 import agent_pb2 as pb

SHARE_SECONDS = 3


@dataclass(frozen=True)
class SharedListening:
    pool: Pool
    voices: Ints


def unknown_listeners(crowd: Crowd) -> list[str]:
    thinkers = crowd.agents if rules_of(crowd).recipe.stages > 1 else ()
    return [agent.name for agent in thinkers if not agent.solitary and agent.name not in crowd.hearing_of]


async def fetch_hearings(node: Node, store: Store) -> None:
    for name in node.agents.keys() & unknown_listeners(store.crowd):
        agent = store.crowd.agent(name)
        request = pb.ShareListeningRequest(agent=name, version=agent.version)
        # The agent stays absent until a later heartbeat. To refuse this one would stop its node for good.
        with suppress(AgentError, StateError):
            answer = await node.ask(name, node.stub.ShareListening(request), SHARE_SECONDS)
            await store.write(partial(_add, _hearing(agent, answer)), changes_crowd=True)


def _add(hearing: Hearing, file: CrowdFile) -> None:
    file.releases.add_hearing(hearing)


def _hearing(agent: Agent, answer: pb.ShareListeningResponse) -> Hearing:
    try:
        shared = [from_message(each, SharedListening) for each in answer.stages]
        first, second = (Listening(each.pool, {agent.name: each.voices}) for each in shared)
        for listening in (first, second):  # what can't be used must fail here, and not in everyone's rounds
            list(hear(listening, {}, {agent.name: ()}, rows=1))
    except (ArithmeticError, IndexError, ValueError) as error:
        raise InputError(
            f"The model file of {agent.name} doesn't say what it hears. Restore it from a copy."
        ) from error
    return Hearing(agent.version, (first, second), {})
