"""Training parties' agents over gRPC. Nothing changes for clients until the new crowd is stored whole."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from aggregator_service.node import Node, from_all
from aggregator_service.registry import NodeRegistry
from aggregator_service.store_writer import StoreWriter
from wocbots.crowd import limits
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import TrainingReport
from wocbots.crowd.crowd import Crowd, Settings
from wocbots.crowd.out_of_fold import OutOfFold
from wocbots.errors import AgentError, InputError, StateError, UnreachableError
from wocbots.rpc.messages import from_message, unpack
from wocbots.rpc.stage_requests import pack_lesson
from wocbots.store import operations
from wocbots.tables.arrays import Bools, Floats
from wocbots.tables.columns import Labels
from wocbots.tables.fingerprints import fingerprints
from wocbots.tables.ids import require_unique
from wocbots.training.pipeline import (
    Trained,
    deal_folds,
    empty_crowd,
    near_miss_hint,
    require_both_labels,
    require_overlap,
    run_pipeline,
)
from wocbots.training.stage_request import StageRequest, without_label
from wocbots.v1 import agent_pb2
from wocbots.v1 import aggregator_pb2 as pb

STRONGEST = 30  # log-odds; a wilder answer would swamp every other agent's covariance
MATCH_SECONDS = 300
LESSON_SECONDS = 3600  # a node that has died is found out much sooner, by the channel's pings


@dataclass(frozen=True)
class Desk:
    """One node's agents in a training, and the rows that it holds."""

    node: Node
    agents: Sequence[Agent]
    held: Bools
    near_misses: int

    @property
    def party(self) -> str:
        return self.agents[0].party

    async def learn(self, lesson: StageRequest, ids: Sequence[str], target: str) -> dict[str, Floats]:
        """Its agents' opinions on every row, after a lesson on just those that it holds."""
        pupils = [agent.name for agent in self.agents if not (lesson.stage and agent.solitary)]
        opinions = {agent.name: np.where(self.held, np.float32(0), np.nan) for agent in self.agents}
        if pupils:
            request = pack_lesson(lesson.take(self.held), pupils, list(compress(ids, self.held)), target)
            answer = await self.node.ask(self.party, self.node.stub.Learn(request, timeout=LESSON_SECONDS))
            said = {opinion.author: opinion.values for opinion in answer.opinions}
            for name in pupils:
                given = unpack(said.get(name, b""), f"The opinion of {name}", len(request.ids))
                opinions[name][self.held] = given.clip(-STRONGEST, STRONGEST)
        return opinions


async def train(
    request: pb.TrainRequest, keeper: StoreWriter, presence: NodeRegistry, progress: Callable[[str], None]
) -> TrainingReport:
    joining = keeper.latest is not None and not request.everyone
    crowd, out_of_fold, pupils, notes = await (_joining if joining else _afresh)(request, keeper, presence)
    pupils, unfit = _able(pupils, presence, crowd.labels.target)
    loop = asyncio.get_running_loop()
    try:
        desks = await _seat(pupils, presence, out_of_fold)
        classroom = RemoteClassroom(desks, pupils, out_of_fold.ids, crowd.labels.target)
        try:
            trained = await asyncio.to_thread(
                run_pipeline,
                crowd,
                out_of_fold,
                pupils,
                classroom,
                lambda doing: loop.call_soon_threadsafe(progress, doing),
            )
        finally:
            classroom.dismiss()
    except AgentError as failure:
        raise UnreachableError(
            f"Training stopped, and the crowd is as it was. {failure.agent} failed: {failure.reason}"
        ) from None
    notes += [f"{desk.party}: {near_miss_hint(desk.near_misses)}" for desk in desks if desk.near_misses]
    report = await asyncio.to_thread(_report, trained, (*unfit, *notes))
    for desk in desks:  # their next heartbeats would say so too, but a client may ask before then
        desk.node.versions |= {(agent.name, trained.crowd.agents[-1].version) for agent in desk.agents}
    await keeper.change(lambda file: operations.install(file, trained, {}))
    return report


def _report(trained: Trained, notes: tuple[str, ...]) -> TrainingReport:
    """It loads scikit-learn, which most aggregators never need. On the event loop, that would miss heartbeats."""
    from wocbots.training.scores import training_report

    return training_report(trained, notes)


class RemoteClassroom:
    """Gives lessons to nodes on the event loop, for a course that runs on a thread."""

    def __init__(
        self, desks: Sequence[Desk], pupils: Sequence[Agent], ids: Sequence[str], target: str
    ) -> None:
        self._target = target
        self._desks = desks
        self._pupils = pupils
        self._ids = ids
        self._loop = asyncio.get_running_loop()
        self._dismissed = self._loop.create_future()

    def __call__(self, lesson: StageRequest) -> Floats:
        if self._dismissed.done():
            raise StateError("The training was called off.")
        return asyncio.run_coroutine_threadsafe(self._teach(lesson), self._loop).result()

    def dismiss(self) -> None:
        self._dismissed.set_result(None)

    async def _teach(self, lesson: StageRequest) -> Floats:
        learning = asyncio.ensure_future(
            from_all(desk.learn(lesson, self._ids, self._target) for desk in self._desks)
        )
        self._dismissed.add_done_callback(lambda _: learning.cancel())
        opinions = {name: said for each in await learning for name, said in each.items()}
        return np.array([opinions[agent.name] for agent in self._pupils])


# The crowd to add to, its evidence, the pupils, and notes for the user.
Plan = tuple[Crowd, OutOfFold, list[Agent], list[str]]


async def _afresh(request: pb.TrainRequest, keeper: StoreWriter, presence: NodeRegistry) -> Plan:
    ids, earlier = list(request.ids), keeper.latest
    limits.require_within(len(ids), limits.TRAINING_ROWS, "training rows", "Train on a sample.")
    if len(ids) != len(request.positive) or not request.id_column:
        raise InputError("Training needs the name of the id column, and one label for each id.")
    require_unique(ids, "The request")
    for agent in earlier.agents if earlier else ():
        if not agent.party:
            raise StateError(
                f"{agent.name} was trained from a table, so only `wocbots fit` can train everyone again."
            )
        if reason := presence.why_absent(replace(agent, version="")):
            raise StateError(
                f"{agent.name} is away ({reason}). Bring it back, or drop it with `wocbots remove`."
            )
    if not (pupils := _offered(presence, None)):
        raise StateError(
            "No party has joined yet. Start each with `wocbots serve agent --data FILE --join HOST:PORT`."
        )
    default = earlier.settings if earlier else Settings()
    settings = from_message(request.settings, Settings) if request.HasField("settings") else default
    crowd = empty_crowd(settings, from_message(request.labels, Labels), request.id_column)
    positive = np.array(request.positive, bool)
    require_both_labels(crowd.labels, positive)
    return crowd, deal_folds(crowd, ids, fingerprints({}, ids, len(ids)), positive), pupils, []


async def _joining(request: pb.TrainRequest, keeper: StoreWriter, presence: NodeRegistry) -> Plan:
    crowd = keeper.crowd
    if not (pupils := _offered(presence, crowd)):
        raise StateError(
            "No newcomer has joined yet; `wocbots status` lists one once it has. "
            "To train everyone again instead, give --all."
        )
    changed = request.HasField("settings") and from_message(request.settings, Settings) != crowd.settings
    if changed or from_message(request.labels, Labels) != crowd.labels:
        raise InputError("A newcomer takes the crowd's labels and settings. To change those, give --all.")
    out_of_fold = await keeper.use(lambda file: file.out_of_fold(crowd))
    if not out_of_fold.ids:
        raise StateError("This crowd was fitted without --id, so a party's rows can't be matched to it.")
    new = len(
        set(zip(request.ids, request.positive, strict=False))
        - set(zip(out_of_fold.ids, out_of_fold.labels.tolist(), strict=True))
    )
    note = f"Newcomers learn from the crowd's training rows. To use {new:,} new or changed labels too, give --all."
    return crowd, out_of_fold, pupils, [note] if new else []


def _offered(presence: NodeRegistry, crowd: Crowd | None) -> list[Agent]:
    return [agent for agent in presence.newcomers(crowd) if agent.party]


def _able(pupils: Sequence[Agent], presence: NodeRegistry, target: str) -> tuple[list[Agent], list[str]]:
    """The pupils that can learn now, less any column that is the label itself, and notes on what was left out."""
    able, notes = [], []
    for agent in pupils:
        blind = without_label(agent, target)
        if reason := presence.why_absent(agent) or ("" if blind.columns else "its only column is the label"):
            notes.append(f"{agent.name} was not trained: {reason}.")
            continue
        able.append(blind)
        if blind != agent:
            notes.append(
                f'{agent.name} has a column called "{target}", as the label is, and does not read it.'
            )
    if not able:
        raise StateError(" ".join(notes))
    return able, notes


async def _seat(pupils: Sequence[Agent], presence: NodeRegistry, out_of_fold: OutOfFold) -> list[Desk]:
    async def desk(node: Node, agents: list[Agent]) -> Desk:
        party = agents[0].party
        matched = await node.ask(
            party, node.stub.MatchIds(agent_pb2.MatchIdsRequest(ids=out_of_fold.ids), timeout=MATCH_SECONDS)
        )
        held = unpack(matched.held, f"The match from {party}", len(out_of_fold.ids), dtype="i1") != 0
        return Desk(node, agents, held, matched.near_misses)

    by_node = defaultdict(list)
    for agent in pupils:
        by_node[presence.nodes[agent.name]].append(agent)
    desks = await from_all(desk(node, agents) for node, agents in by_node.items())
    for each in sorted(desks, key=lambda each: -each.near_misses):  # first the error that comes with a hint
        require_overlap(each.party, each.held, out_of_fold, each.near_misses)
    return desks
