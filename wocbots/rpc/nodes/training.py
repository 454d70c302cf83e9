"""The training calls over gRPC, at both ends. Long lists of ids are converted on a thread."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from wocbots.calls.training import EncryptedRows, IdMatch, SumsRequest, TrainingCalls, TrainingRows
from wocbots.crowd.hearing import Heard
from wocbots.crowd.rules.registry import rules_named
from wocbots.data.arrays import Floats, Ints
from wocbots.errors import InputError
from wocbots.learners.additive.messages import EncryptedLabels, Sums
from wocbots.learners.learner import HELD_BACK, StageLabels, StageRequest
from wocbots.privacy.encrypted_sums import CIPHERTEXT_BYTES
from wocbots.rpc.messages.fields import pack, pack_times, unpack, unpack_finite, unpack_times
from wocbots.rpc.nodes.stub import Stub, reading_answer
from wocbots.rpc.security.identity import Context
from wocbots.v1 import agent_pb2 as pb

FLOAT_BYTES, ANSWER_BYTES = 4, 8


class GrpcTraining:
    """Makes the `TrainingCalls` through an AgentService stub."""

    def __init__(self, stub: Stub) -> None:
        self._stub = stub

    async def match_ids(self, rows: TrainingRows, training: str, count_repeats: bool) -> IdMatch:
        request = pb.MatchIdsRequest(
            ids=rows.ids, times=pack_times(rows.times), round=training, count_repeats=count_repeats
        )
        match = await self._stub.MatchIds(request)
        with reading_answer():
            held = unpack(match.held, "The match", len(rows.ids), dtype="i1") != 0
        return IdMatch(held, match.near_misses, match.dated, match.near_repeats, match.out_of_time)

    async def learn(self, request: StageRequest, rows: TrainingRows) -> Mapping[str, Floats]:
        response = await self._stub.Learn(await asyncio.to_thread(_pack_stage, request, rows))
        return _unpack_opinions(response.opinions)

    async def sum_labels(self, request: SumsRequest) -> Sequence[tuple[str, Sums]]:
        response = await self._stub.SumLabels(await asyncio.to_thread(_pack_sums_request, request))
        return [(each.agent, Sums(each.ciphertexts, each.question)) for each in response.sums]

    async def learn_from_sums(self, version: str, answers: Mapping[str, Ints]) -> Mapping[str, Floats]:
        packed = {name: pack(each, "<i8") for name, each in answers.items()}
        response = await self._stub.LearnFromSums(pb.LearnFromSumsRequest(version=version, answers=packed))
        return _unpack_opinions(response.opinions)

    async def rethink(self, agent: str, stage: int, heard: Floats) -> Floats:
        response = await self._stub.Rethink(pb.RethinkRequest(agent=agent, stage=stage, heard=pack(heard)))
        with reading_answer():
            return unpack(response.opinion, "Its second thought", len(response.opinion) // FLOAT_BYTES)


class TrainingServicer:
    """The training methods of an AgentService. A subclass gives `training`."""

    @property
    def training(self) -> TrainingCalls:
        raise NotImplementedError

    async def MatchIds(self, request: pb.MatchIdsRequest, context: Context) -> pb.MatchIdsResponse:
        rows = await asyncio.to_thread(_unpack_rows, request)
        match = await self.training.match_ids(rows, request.round, request.count_repeats)
        return pb.MatchIdsResponse(
            held=pack(match.held, "?"),
            near_misses=match.near_misses,
            dated=match.dated,
            near_repeats=match.near_repeats,
            out_of_time=match.out_of_time,
        )

    async def Learn(self, request: pb.LearnRequest, context: Context) -> pb.LearnResponse:
        opinions = await self.training.learn(*await asyncio.to_thread(_unpack_stage, request))
        return pb.LearnResponse(opinions=_pack_opinions(opinions))

    async def SumLabels(self, request: pb.SumLabelsRequest, context: Context) -> pb.SumLabelsResponse:
        sums = await self.training.sum_labels(await asyncio.to_thread(_unpack_sums_request, request))
        return pb.SumLabelsResponse(sums=[pb.EncryptedSums(agent=name, **vars(each)) for name, each in sums])

    async def LearnFromSums(
        self, request: pb.LearnFromSumsRequest, context: Context
    ) -> pb.LearnFromSumsResponse:
        answers = {
            name: unpack(each, "The answers", len(each) // ANSWER_BYTES, dtype="<i8")
            for name, each in request.answers.items()
        }
        opinions = await self.training.learn_from_sums(request.version, answers)
        return pb.LearnFromSumsResponse(opinions=_pack_opinions(opinions))

    async def Rethink(self, request: pb.RethinkRequest, context: Context) -> pb.RethinkResponse:
        heard = unpack_finite(request.heard, "What was heard", len(request.heard) // FLOAT_BYTES)
        return pb.RethinkResponse(
            opinion=pack(await self.training.rethink(request.agent, request.stage, heard))
        )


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
        labels=pack(request.labels.values),
        folds=pack(request.labels.folds, "i1"),
    )
    if request.heard:
        _pack_heard(request.heard, message)
    else:
        _pack_rows(rows, message)
    return message


def _unpack_stage(message: pb.LearnRequest) -> tuple[StageRequest, TrainingRows]:
    recipe, rows = rules_named(message.rules).recipe, len(message.folds if message.stage else message.ids)
    labels = unpack(message.labels, "The labels", rows)
    folds = unpack(message.folds, "The folds", rows, dtype="i1")
    learned = folds != HELD_BACK
    if not (message.agents and learned.any() and np.isin(labels[learned], (0, 1)).all()):
        raise InputError("Training needs agents, and a label of 0 or 1 for every row that is not held back.")
    if message.stage >= recipe.stages or not np.isin(folds[learned], range(recipe.folds)).all():
        raise InputError(f"The request has a stage or a fold that {message.rules} rules don't.")
    weights = unpack_finite(message.weights, "The weights", rows) if message.weights else np.ones(rows)
    if (weights <= 0).any():
        raise InputError("A row's weight must be above 0.")
    settings = message.version, message.stage, message.rules, message.seed, message.epochs
    heard = _unpack_heard(message, rows) if message.stage else None
    known = StageLabels(labels, folds, weights.astype(np.float64))
    return StageRequest(list(message.agents), *settings, ~learned, known, heard), _unpack_rows(message)


def _pack_sums_request(request: SumsRequest) -> pb.SumLabelsRequest:
    message = pb.SumLabelsRequest(
        agents=request.deviations.keys(),
        version=request.version,
        stage=request.stage,
        stages=request.stages,
        deviations=request.deviations.values(),
    )
    if isinstance(given := request.given, Heard):
        _pack_heard(given, message)
    else:
        _pack_rows(given.rows, message)
        message.held_back = pack(given.held_back, "?")
        message.key, message.labels = given.labels.key, given.labels.ciphertexts
    return message


def _unpack_sums_request(message: pb.SumLabelsRequest) -> SumsRequest:
    are_positive = all(0 < each < np.inf for each in message.deviations)
    if not (message.agents and are_positive and len(message.deviations) == len(message.agents)):
        raise InputError("Training needs agents, and for each a deviation above 0.")
    deviations = dict(zip(message.agents, message.deviations, strict=True))
    rows = len(message.pooled) // FLOAT_BYTES
    given = _unpack_heard(message, rows) if message.stage else _unpack_encrypted(message)
    return SumsRequest(message.version, message.stage, message.stages, deviations, given)


def _unpack_encrypted(message: pb.SumLabelsRequest) -> EncryptedRows:
    held_back = unpack(message.held_back, "The held-back rows", len(message.ids), dtype="i1") != 0
    if held_back.all() or len(message.labels) != (~held_back).sum() * CIPHERTEXT_BYTES:
        raise InputError("Training needs rows that are not held back, and an encrypted label for each.")
    return EncryptedRows(_unpack_rows(message), held_back, EncryptedLabels(message.key, message.labels))


def _pack_rows(rows: TrainingRows, message: pb.LearnRequest | pb.SumLabelsRequest) -> None:
    message.ids.extend(rows.ids)
    message.times, message.target = pack_times(rows.times), rows.target


def _unpack_rows(message: pb.MatchIdsRequest | pb.LearnRequest | pb.SumLabelsRequest) -> TrainingRows:
    target = "" if isinstance(message, pb.MatchIdsRequest) else message.target
    return TrainingRows(list(message.ids), unpack_times(message.times, len(message.ids)), target)


def _pack_heard(heard: Heard, message: pb.LearnRequest | pb.SumLabelsRequest) -> None:
    message.pooled, message.heard = pack(heard.pooled), pack(heard.inputs)
    for name, places in heard.places.items():
        message.places[name].places.extend(places.tolist())


def _unpack_heard(message: pb.LearnRequest | pb.SumLabelsRequest, rows: int) -> Heard:
    places = {name: np.array(message.places[name].places, int) for name in message.agents}
    inputs = 1 + max(each.max(initial=0) for each in places.values())
    pooled = unpack_finite(message.pooled, "The pooled opinion", rows)
    return Heard(pooled, unpack_finite(message.heard, "What was heard", inputs, rows), places)


def _pack_opinions(opinions: Mapping[str, Floats]) -> list[pb.Opinion]:
    return [pb.Opinion(author=name, values=pack(each)) for name, each in opinions.items()]


@reading_answer()
def _unpack_opinions(opinions: Iterable[pb.Opinion]) -> dict[str, Floats]:
    return {
        each.author: unpack(each.values, "An opinion", len(each.values) // FLOAT_BYTES) for each in opinions
    }
