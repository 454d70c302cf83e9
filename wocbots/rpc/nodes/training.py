"""The training calls over gRPC, and their messages. Long lists of ids are converted on a thread."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

import numpy as np

from wocbots.calls.training import FirstRows, IdMatch, SumsRequest, TrainingRows
from wocbots.crowd.hearing import Heard
from wocbots.crowd.rules.registry import rules_named
from wocbots.data.arrays import Floats
from wocbots.data.columns.column import Kind
from wocbots.errors import InputError
from wocbots.learners.additive.messages import Answer, Sums
from wocbots.learners.learner import HELD_BACK, StageLabels, StageRequest
from wocbots.rpc.messages.fields import pack, pack_times, unpack, unpack_finite, unpack_flags, unpack_times
from wocbots.rpc.nodes.label_sums import pack_answer, pack_briefings, unpack_briefings, unpack_target
from wocbots.rpc.nodes.stub import StubCalls, reading_answer
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.registry import to_fields
from wocbots.v1 import agent_pb2 as pb
from wocbots.v1 import crowd_pb2


class GrpcTraining(StubCalls):
    """Makes the `TrainingCalls`."""

    async def match_ids(self, rows: TrainingRows, training: str, count_repeats: bool) -> IdMatch:
        request = await asyncio.to_thread(
            pb.MatchIdsRequest,
            ids=rows.ids,
            times=pack_times(rows.times),
            round=training,
            count_repeats=count_repeats,
        )
        match = await self._stub.MatchIds(request)
        with reading_answer():
            held = unpack_flags(match.held, "The match", len(rows.ids))
        return IdMatch(
            held,
            match.near_misses,
            match.dated,
            match.near_repeats,
            match.out_of_time,
            match.seal,
            match.many_names[:],
            match.names_left_out,
            {name: kind for name, kind in match.kinds.items() if kind in get_args(Kind)},
        )

    async def learn(self, request: StageRequest, rows: TrainingRows) -> Mapping[str, Floats]:
        response = await self._stub.Learn(await asyncio.to_thread(_pack_stage, request, rows))
        return _unpack_opinions(response.opinions)

    async def sum_labels(self, request: SumsRequest) -> Mapping[str, Sequence[Sums]]:
        response = await self._stub.SumLabels(await asyncio.to_thread(_pack_sums_request, request))
        by_agent: dict[str, list[Sums]] = {}
        for each in response.sums:
            by_agent.setdefault(each.agent, []).append(Sums(each.ciphertexts, each.question, each.step))
        return by_agent

    async def learn_from_sums(
        self, version: str, answers: Mapping[str, Sequence[Answer]]
    ) -> Mapping[str, Floats]:
        packed = {name: pb.NoisyAnswers(answers=map(pack_answer, each)) for name, each in answers.items()}
        response = await self._stub.LearnFromSums(pb.LearnFromSumsRequest(version=version, by_agent=packed))
        return _unpack_opinions(response.opinions)

    async def rethink(self, agent: str, stage: int, heard: Floats) -> Floats:
        response = await self._stub.Rethink(pb.RethinkRequest(agent=agent, stage=stage, heard=pack(heard)))
        with reading_answer():
            return unpack(response.opinion, "Its second thought")


def _pack_stage(request: StageRequest, rows: TrainingRows) -> pb.LearnRequest:
    assert request.labels, "a party that is sent no labels is asked for sums"
    weights = np.where(request.held_back, 1, request.labels.weights)  # a weight may tell of its label
    message = pb.LearnRequest(
        agents=request.agents,
        version=request.version,
        stage=request.stage,
        rules=request.rules,
        seed=request.seed,
        epochs=request.epochs,
        weights=b"" if (weights == 1).all() else pack(weights),
        folds=pack(request.labels.folds, "i1"),
    )
    if request.target == YES_OR_NO:
        message.labels = pack(request.labels.values)
    else:  # in other fields, so that a node which knows only yes and no fails
        message.values = pack(request.labels.values, "<f8")
        message.objective.CopyFrom(crowd_pb2.Objective(**to_fields(request.target)))
    if request.heard:
        _pack_heard(request.heard, message)
    else:
        _pack_rows(rows, message)
    return message


def unpack_stage(message: pb.LearnRequest) -> tuple[StageRequest, TrainingRows]:
    recipe, rows = rules_named(message.rules).recipe, len(message.folds if message.stage else message.ids)
    target = unpack_target(message)
    if message.HasField("objective"):
        labels = unpack(message.values, "The labels", rows, dtype="<f8")
    else:
        labels = unpack(message.labels, "The labels", rows)
    folds = unpack(message.folds, "The folds", rows, dtype="i1")
    learned = folds != HELD_BACK
    are_labels = np.isin(labels, range(max(target.outputs, 2))) if target.has_classes else ~np.isnan(labels)
    if not (message.agents and learned.any() and are_labels[learned].all()):
        raise InputError(
            "Training needs agents, and a label of its task for every row that is not held back."
        )
    if message.stage >= recipe.stages or not np.isin(folds[learned], range(recipe.folds)).all():
        raise InputError(f"The request has a stage or a fold that {message.rules} rules don't.")
    weights = unpack_finite(message.weights, "The weights", rows) if message.weights else np.ones(rows)
    if (weights <= 0).any():
        raise InputError("A row's weight must be above 0.")
    settings = message.version, message.stage, message.rules, message.seed, message.epochs
    heard = _unpack_heard(message, *target.shape, rows) if message.stage else None
    known = StageLabels(labels, folds, weights.astype(np.float64))
    return StageRequest(list(message.agents), *settings, ~learned, known, heard, target=target), unpack_rows(
        message
    )


def _pack_sums_request(request: SumsRequest) -> pb.SumLabelsRequest:
    message = pb.SumLabelsRequest(
        agents=request.briefings.keys(),
        version=request.version,
        stage=max(request.stage, 0),
        survey_step=max(-request.stage, 0),
        stages=request.stages,
    )
    pack_briefings(request.briefings.values(), message)
    if isinstance(given := request.given, Heard):
        _pack_heard(given, message)
    else:
        _pack_rows(given.rows, message)
        message.held_back, message.key = pack(given.held_back, "?"), given.key
    return message


def unpack_sums_request(message: pb.SumLabelsRequest) -> SumsRequest:
    given: FirstRows | Heard
    if message.stage > 0:
        target = unpack_target(message)
        rows = len(message.pooled) // (4 * target.outputs)
        given = _unpack_heard(message, *target.shape, rows)
    else:
        held_back = unpack_flags(message.held_back, "The held-back rows", rows := len(message.ids))
        given = FirstRows(unpack_rows(message), held_back, message.key)
    if not (rows and message.agents and len(message.briefings) == len(message.agents)):
        raise InputError("Training needs rows and agents, and a briefing for each agent.")
    briefings = dict(zip(message.agents, unpack_briefings(message, rows), strict=True))
    return SumsRequest(
        message.version, message.stage or -message.survey_step, message.stages, briefings, given
    )


def _pack_rows(rows: TrainingRows, message: pb.LearnRequest | pb.SumLabelsRequest) -> None:
    message.ids.extend(rows.ids)
    message.times, message.target = pack_times(rows.times), rows.target
    message.constraints.update(rows.constraints)


def unpack_rows(message: pb.MatchIdsRequest | pb.LearnRequest | pb.SumLabelsRequest) -> TrainingRows:
    ids, times = message.ids[:], unpack_times(message.times, len(message.ids))
    if isinstance(message, pb.MatchIdsRequest):
        return TrainingRows(ids, times)
    return TrainingRows(ids, times, message.target, dict(message.constraints))


def _pack_heard(heard: Heard, message: pb.LearnRequest | pb.SumLabelsRequest) -> None:
    message.pooled, message.heard = pack(heard.pooled), pack(heard.inputs)
    for name, places in heard.places.items():
        message.places[name].places.extend(places.tolist())


def _unpack_heard(message: pb.LearnRequest | pb.SumLabelsRequest, *shape: int) -> Heard:
    """Return what the agents heard. `shape` is the pooled opinion's."""
    places = {name: np.array(message.places[name].places, int) for name in message.agents}
    inputs = 1 + max(each.max(initial=0) for each in places.values())
    pooled = unpack_finite(message.pooled, "The pooled opinion", *shape)
    return Heard(pooled, unpack_finite(message.heard, "What was heard", inputs, pooled.shape[-1]), places)


def pack_opinions(opinions: Mapping[str, Floats]) -> list[pb.Opinion]:
    return [pb.Opinion(author=name, values=pack(each)) for name, each in opinions.items()]


@reading_answer()
def _unpack_opinions(opinions: Iterable[pb.Opinion]) -> dict[str, Floats]:
    return {each.author: unpack(each.values, "An opinion") for each in opinions}
