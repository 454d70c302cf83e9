"""A stage of training on the wire."""

from collections.abc import Sequence

import numpy as np

from wocbots.crowd.hearing import Heard
from wocbots.crowd.rules.registry import rules_named
from wocbots.data.arrays import Bools, Floats
from wocbots.errors import InputError
from wocbots.learners.additive.messages import EncryptedLabels
from wocbots.learners.stage import HELD_BACK, StageRequest
from wocbots.privacy.encrypted_sums import CIPHERTEXT_BYTES
from wocbots.rpc.messages.fields import pack, unpack, unpack_finite
from wocbots.v1 import agent_pb2 as pb


def pack_stage(request: StageRequest, ids: Sequence[str], target: str, times: bytes = b"") -> pb.LearnRequest:
    weights = np.where(request.folds == HELD_BACK, 1, request.weights)  # a weight may tell of its label
    message = pb.LearnRequest(
        agents=request.agents,
        version=request.version,
        stage=request.stage,
        rules=request.rules,
        seed=request.seed,
        epochs=request.epochs,
        ids=() if request.stage else ids,
        times=b"" if request.stage else times,
        weights=b"" if (weights == 1).all() else pack(weights),
        target=target,
        labels=pack(request.labels),
        folds=pack(request.folds, "i1"),
    )
    if request.heard:
        pack_heard(request.heard, message)
    return message


def pack_heard(heard: Heard, message: pb.LearnRequest | pb.SumLabelsRequest) -> None:
    message.pooled, message.heard = pack(heard.pooled), pack(heard.inputs)
    for name, places in heard.places.items():
        message.places[name].places.extend(places.tolist())


def unpack_stage(message: pb.LearnRequest) -> StageRequest:
    recipe, rows = rules_named(message.rules).recipe, len(message.folds if message.stage else message.ids)
    labels = unpack(message.labels, "The labels", rows)
    folds = unpack(message.folds, "The folds", rows, dtype="i1")
    learned = folds != HELD_BACK
    if not (message.agents and learned.any() and np.isin(labels[learned], (0, 1)).all()):
        raise InputError("Training needs agents, and a label of 0 or 1 for every row that is not held back.")
    if message.stage >= recipe.stages or not np.isin(folds[learned], range(recipe.folds)).all():
        raise InputError(f"The request has a stage or a fold that {message.rules} rules don't.")
    settings = message.version, message.stage, message.rules, message.seed, message.epochs
    heard = unpack_heard(message, rows) if message.stage else None
    return StageRequest(list(message.agents), *settings, labels, folds, _weights(message, rows), heard)


def _weights(message: pb.LearnRequest, rows: int) -> Floats:
    weights = unpack_finite(message.weights, "The weights", rows) if message.weights else np.ones(rows)
    if (weights <= 0).any():
        raise InputError("A row's weight must be above 0.")
    return weights.astype(np.float64)


def unpack_heard(message: pb.LearnRequest | pb.SumLabelsRequest, rows: int) -> Heard:
    places = {name: np.array(message.places[name].places, int) for name in message.agents}
    inputs = 1 + max(each.max(initial=0) for each in places.values())
    pooled = unpack_finite(message.pooled, "The pooled opinion", rows)
    return Heard(pooled, unpack_finite(message.heard, "What was heard", inputs, rows), places)


def unpack_encrypted(message: pb.SumLabelsRequest) -> tuple[Bools, EncryptedLabels]:
    """The rows to learn from, and their labels."""
    learned = unpack(message.held_back, "The held-back rows", len(message.ids), dtype="i1") == 0
    if not learned.any() or len(message.labels) != learned.sum() * CIPHERTEXT_BYTES:
        raise InputError("Training needs rows that are not held back, and an encrypted label for each.")
    return learned, EncryptedLabels(message.key, message.labels)


def unpack_deviations(message: pb.SumLabelsRequest) -> dict[str, float]:
    if not message.agents or [0 < each < np.inf for each in message.deviations] != [True] * len(
        message.agents
    ):
        raise InputError("Training needs agents, and for each a deviation above 0.")
    return dict(zip(message.agents, message.deviations, strict=True))
