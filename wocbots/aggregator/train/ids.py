"""Finding the training rows that each party holds."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from uuid import uuid4

import numpy as np

from wocbots.aggregator.nodes.id_matching import IdMatcher
from wocbots.aggregator.nodes.look_ups import StillTaggingError
from wocbots.aggregator.nodes.node import Call, Node, ask_all
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.nodes.shown_rows import ShownRows
from wocbots.aggregator.train.job import Progress
from wocbots.aggregator.train.remote_stages import NodeTrainer
from wocbots.crowd.agent import Agent
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Ints
from wocbots.data.ids.near_misses import matching_step
from wocbots.errors import AgentError, InputError
from wocbots.learners.stage import HELD_BACK
from wocbots.rpc.messages.fields import pack_times, unpack
from wocbots.training.folds import require_overlap
from wocbots.training.unstated_groups import is_split_at_random, require_no_near_repeats
from wocbots.v1 import agent_pb2 as pb

MATCH_SECONDS = 300
TAGGING_PAUSE = 2  # seconds between looks at a party that is tagging its ids
STEPS_SHOWN = 100


async def match_ids(
    agents: Sequence[Agent], registry: NodeRegistry, matcher: IdMatcher, rows: OutOfFold, progress: Progress
) -> list[NodeTrainer]:
    by_node = defaultdict(list)
    for agent in agents:
        by_node[registry.nodes[agent.name]].append(agent)
    blind = {node: own[0].party for node, own in by_node.items() if node.is_blind}
    shown, near = await _match_blind(matcher, blind, rows.ids, progress)
    shown = dict.fromkeys(by_node, ShownRows(np.ones(len(rows.ids), bool))) | shown
    training = uuid4().hex
    by_id = await asyncio.to_thread(_sorted_by_id, rows) if blind else np.zeros(0, int)
    sent = {
        node: by_id[own.flags[by_id]] if node in blind else np.flatnonzero(own.flags)
        for node, own in shown.items()
    }
    requests = {
        node: pb.MatchIdsRequest(
            ids=[rows.ids[row] for row in own.tolist()],
            times=pack_times(rows.times, own),
            round=training,
            count_repeats=is_split_at_random(rows),
        )
        for node, own in sent.items()
    }
    calls = [Call(node, own[0].party, node.stub.MatchIds(requests[node])) for node, own in by_node.items()]
    matches = dict(zip(by_node, await ask_all(calls, MATCH_SECONDS), strict=True))
    near = {node: match.near_misses for node, match in matches.items()} | near
    trainers = []
    for node in sorted(
        by_node, key=lambda node: -near[node]
    ):  # so that an error with a hint is the one raised
        party = by_node[node][0].party
        flags = unpack(matches[node].held, f"The match from {party}", shown[node].count, dtype="i1")
        held = sent[node][flags != 0]
        require_overlap(
            party, np.isin(np.arange(len(rows.ids)), held), rows, near[node], matches[node].out_of_time
        )
        _require_rows_to_learn(party, rows.holdout.folds[held])
        require_no_near_repeats(party, matches[node].near_repeats, "train --all")
        own = held, [rows.ids[row] for row in held.tolist()], near[node], pack_times(rows.times, held)
        trainers.append(NodeTrainer(node, by_node[node], *own, is_dated=matches[node].dated))
    return trainers


def _require_rows_to_learn(party: str, folds: Ints) -> None:
    if (folds == HELD_BACK).all():
        raise InputError(
            f"{party} holds only rows that are held back for the score, as the latest are with --time. "
            "Give it earlier rows too, or train without it."
        )


def _sorted_by_id(rows: OutOfFold) -> Ints:
    """The order in which a party that is not in-house is sent rows. That of the file may follow the labels."""
    within_an_id = np.argsort(rows.holdout.folds == HELD_BACK if rows.times is None else rows.times)
    return np.array(sorted(within_an_id.tolist(), key=rows.ids.__getitem__))


async def _match_blind(
    matcher: IdMatcher, parties: Mapping[Node, str], ids: Sequence[str], progress: Progress
) -> tuple[dict[Node, ShownRows], dict[Node, int]]:
    """The rows whose ids each node holds, and its near misses."""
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
    return {node: ShownRows(flags) for node, flags in held.items()}, near
