"""The parties of a training, and finding the rows that each holds.

Work on every row runs on a thread, since nodes give up on an aggregator whose event loop is silent for long.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wocbots.aggregator.nodes.id_matching import IdMatcher
from wocbots.aggregator.nodes.look_ups import StillTaggingError
from wocbots.aggregator.nodes.node import Access, Call, Node, ask_all
from wocbots.aggregator.train.job import Progress
from wocbots.calls.training import IdMatch, TrainingCalls, TrainingRows
from wocbots.crowd.agent import Agent
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Bools, Ints
from wocbots.data.columns.constraints import require_ordered_kinds
from wocbots.data.ids.near_misses import matching_step
from wocbots.data.spelling import fold
from wocbots.errors import AgentError, InputError
from wocbots.learners.learner import HELD_BACK
from wocbots.training.folds import require_overlap
from wocbots.training.repeats import is_split_at_random, require_no_near_repeats

MATCH_SECONDS = 300
TAGGING_PAUSE = 2  # seconds between looks at a party that is tagging its ids
STEPS_SHOWN = 100


@dataclass(frozen=True, eq=False)
class TrainingParty:
    """One node's agents in a training, and the rows that it holds."""

    node: Node
    agents: Sequence[Agent]
    rows: Ints  # in the order in which it is sent them
    sent: TrainingRows
    match: IdMatch  # what it said of those rows, and of its columns

    @property
    def name(self) -> str:
        return self.agents[0].party

    @property
    def calls(self) -> TrainingCalls:
        return self.node.calls.training

    def among(self, names: Collection[str]) -> list[str]:
        """Return those of these agents that are the party's."""
        return [agent.name for agent in self.agents if agent.name in names]


async def match_ids(
    agents: Sequence[Agent],
    nodes: Mapping[str, Node],
    matcher: IdMatcher,
    rows: OutOfFold,
    target: str,
    progress: Progress,
) -> list[TrainingParty]:
    """Return the agents' parties, each with the training rows that it holds."""
    by_node = defaultdict(list)
    for agent in agents:
        by_node[nodes[agent.name]].append(agent)
    outside = {node: own[0].party for node, own in by_node.items() if node.access is not Access.IN_HOUSE}
    known, near = await _match_privately(matcher, outside, rows.ids, progress)
    by_id = await asyncio.to_thread(_sorted_by_id, rows) if outside else np.zeros(0, int)
    shown = {
        node: by_id[known[node][by_id]] if node in outside else np.arange(len(rows.ids)) for node in by_node
    }
    sent = {node: await asyncio.to_thread(_rows_at, shown[node], rows) for node in by_node}
    asking = uuid4().hex, is_split_at_random(rows)
    calls = [
        Call(node, own[0].party, node.calls.training.match_ids(sent[node], *asking))
        for node, own in by_node.items()
    ]
    matches = dict(zip(by_node, await ask_all(calls, MATCH_SECONDS), strict=True))
    matches |= {node: replace(matches[node], near_misses=count) for node, count in near.items()}
    return [
        await asyncio.to_thread(_party, node, by_node[node], matches[node], shown[node], rows, target)
        # An error with a hint comes first.
        for node in sorted(by_node, key=lambda node: -matches[node].near_misses)
    ]


def _party(
    node: Node, agents: Sequence[Agent], match: IdMatch, shown: Ints, rows: OutOfFold, target: str
) -> TrainingParty:
    """Return a party from its answer about the rows that it was `shown`, or raise if it can't learn from them."""
    party, held = agents[0].party, shown[match.held]
    is_held = np.isin(np.arange(len(rows.ids)), held)
    require_overlap(party, is_held, rows, match.near_misses, match.out_of_time)
    if (rows.holdout.folds[held] == HELD_BACK).all():
        raise InputError(
            f"{party} holds only rows that are held back for the score, as the latest are with --time. "
            "Give it earlier rows too, or train without it."
        )
    require_no_near_repeats(party, match.near_repeats, "train --all")
    constraints = {name: rule for each in agents for name, rule in each.constraints.items()}
    require_ordered_kinds(constraints, match.kinds)  # now, before any party's sums cost privacy
    # The label's name goes only to a party that must leave out a column of that name.
    has_label = any(fold(target) == fold(name) for each in agents for name in node.agents[each.name].columns)
    sent = replace(_rows_at(held, rows), target=target if has_label else "", constraints=constraints)
    return TrainingParty(node, agents, held, sent, match)


def _rows_at(places: Ints, rows: OutOfFold) -> TrainingRows:
    times = None if rows.times is None else rows.times[places]
    return TrainingRows([rows.ids[row] for row in places.tolist()], times)


def _sorted_by_id(rows: OutOfFold) -> Ints:
    """Return the order in which a party that is not in-house is sent rows. That of the file may follow the labels."""
    within_an_id = np.argsort(
        rows.holdout.folds == HELD_BACK if rows.times is None else rows.times, stable=True
    )
    # Unlike `sorted`, this sort lets the other threads run. It is stable too.
    ids = pa.array(rows.ids, pa.large_string()).take(within_an_id)
    return within_an_id[np.asarray(pc.sort_indices(ids))]


async def _match_privately(
    matcher: IdMatcher, parties: Mapping[Node, str], ids: Sequence[str], progress: Progress
) -> tuple[Mapping[Node, Bools], dict[Node, int]]:
    """Return the rows whose ids each node holds, and its near misses."""
    if not parties:
        return {}, {}
    matching, shown_at = matcher.begin(parties, ids, MATCH_SECONDS), len(ids)
    while True:
        try:
            await matching.catch_up()
            async for left in matching.progress():
                if shown_at - left >= len(ids) / STEPS_SHOWN:
                    progress(matching_step(shown_at := left, len(ids)))
            break
        except StillTaggingError as tagging:
            progress(f"Waiting for {tagging.agent}: {tagging.reason}")
            await asyncio.sleep(TAGGING_PAUSE)
    held, near = await matching.held(), dict.fromkeys(parties, 0)
    for node in parties:
        with suppress(AgentError):  # a hint is not worth the training, as when a cap has just been reached
            near[node] = await matching.near_misses(node, held[node])
    return held, near
