"""The calls of blind matching, to the nodes of parties that are not in-house."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np

from wocbots.aggregator.nodes.known_tags import Published
from wocbots.aggregator.nodes.node import Node
from wocbots.data.arrays import Ints
from wocbots.errors import AgentError, InputError
from wocbots.privacy import oprf

T = TypeVar("T")

POINTS_WORTH_A_THREAD = 10

_curve = ThreadPoolExecutor(16)  # they mostly wait for worker processes, so they are not the loop's own


class StillTaggingError(AgentError):
    """A party has yet to tag its ids."""


async def list_tags(
    node: Node, agent: str, seconds: float, loose: bool = False, newest: bool = False
) -> tuple[Published, int]:
    """Return its ids' tags, or else those of one in so many of their `loose` spellings.

    While it tags a new copy of its table, the last copy's will do, unless the `newest` are wanted.
    """
    answer = await node.ask(agent, node.calls.matching.list_tags(loose), seconds)
    if not answer.edition or (newest and answer.ids):
        raise StillTaggingError(agent, f"it has tagged {answer.tagged:,} of {answer.ids:,} ids")
    return Published(answer.edition, answer.public_key, np.sort(answer.tags)), answer.one_in


async def blind(ids: Sequence[str]) -> oprf.Blinded:
    return await _compute(partial(oprf.Blinded, oprf.inputs_of(ids)), len(ids))


async def look_up(node: Node, agent: str, key: bytes, blinded: oprf.Blinded, seconds: float) -> Ints | None:
    """Return the ids' tags under the node's public key, or None if they must be asked for again."""
    edition, evaluated = await node.ask(agent, node.calls.matching.look_up(key, blinded.points), seconds)
    node.tags_edition = max(node.tags_edition, edition)
    if not evaluated:
        return None
    try:
        return await _compute(partial(blinded.tags, evaluated, key), oprf.count_ids(blinded.points))
    except InputError as error:
        raise AgentError(agent, f"malformed answer: {error}") from None


async def _compute(work: Callable[[], T], points: int) -> T:
    return await asyncio.wrap_future(_curve.submit(work)) if points >= POINTS_WORTH_A_THREAD else work()
