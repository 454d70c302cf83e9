"""The calls of blind matching, to the nodes of parties that are not in-house."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import numpy as np

from wocbots.aggregator.nodes.known_tags import Published
from wocbots.aggregator.nodes.node import Node
from wocbots.data.arrays import Ints
from wocbots.errors import AgentError, InputError
from wocbots.privacy import oprf
from wocbots.rpc.messages.fields import unpack
from wocbots.v1 import agent_pb2 as pb

T = TypeVar("T")

POINTS_WORTH_A_THREAD = 10

_curve = ThreadPoolExecutor(1)  # more would only compete with the event loop for the interpreter


class StillTaggingError(AgentError):
    """A party has yet to tag its ids."""


async def list_tags(
    node: Node, agent: str, seconds: float, loose: bool = False, newest: bool = False
) -> tuple[Published, int]:
    """Its ids' tags; or else those of one in so many of their `loose` spellings.

    While it tags a new copy of its table, the last copy's will do, unless the `newest` are wanted.
    """
    answer = await node.ask(agent, node.stub.ListTags(pb.ListTagsRequest(loose=loose)), seconds)
    if not answer.edition or (newest and answer.ids):
        raise StillTaggingError(agent, f"it has tagged {answer.tagged:,} of {answer.ids:,} ids")
    with _blaming(agent):
        tags = unpack(answer.tags, "Its list of tags", len(answer.tags) // 8, dtype="<i8")
    return Published(answer.edition, answer.public_key, np.sort(tags)), max(answer.one_in, 1)


async def blind(ids: Sequence[str]) -> oprf.Blinded:
    return await _compute(partial(oprf.Blinded, oprf.inputs_of(ids)), len(ids))


async def look_up(
    node: Node, agent: str, key: bytes, blinded: oprf.Blinded, places: Sequence[int], seconds: float
) -> Ints | None:
    """The tags of the ids at these places, under the node's public key. None if its key has changed."""
    request = pb.LookUpRequest(public_key=key, blinded=blinded.points(places))
    answer = await node.ask(agent, node.stub.LookUp(request), seconds)
    node.tags_edition = max(node.tags_edition, answer.edition)
    if not answer.evaluated:
        return None
    with _blaming(agent):
        return await _compute(partial(blinded.tags, places, answer.evaluated, key), len(places))


async def _compute(work: Callable[[], T], points: int) -> T:
    return await asyncio.wrap_future(_curve.submit(work)) if points >= POINTS_WORTH_A_THREAD else work()


@contextmanager
def _blaming(agent: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise AgentError(agent, f"malformed answer: {error}") from None
