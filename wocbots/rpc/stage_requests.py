"""A lesson on the wire."""

from collections.abc import Sequence

import numpy as np

from wocbots.crowd.crowd import Settings
from wocbots.crowd.pool import Listening
from wocbots.errors import InputError
from wocbots.rpc.messages import from_message, pack, to_message, unpack, unpack_finite
from wocbots.training.stage_request import FOLDS, HELD_BACK, StageRequest
from wocbots.v1 import agent_pb2 as pb


def pack_lesson(
    lesson: StageRequest, agents: Sequence[str], ids: Sequence[str], target: str
) -> pb.LearnRequest:
    return pb.LearnRequest(
        agents=agents,
        version=lesson.version,
        stage=lesson.stage,
        rules=lesson.rules,
        seed=lesson.seed,
        epochs=lesson.epochs,
        ids=ids,
        target=target,
        labels=pack(lesson.labels),
        folds=pack(lesson.folds, "i1"),
        listening=to_message(lesson.listening, pb.Listening) if lesson.listening else None,
        heard=b"" if lesson.heard is None else pack(lesson.heard),
    )


def unpack_lesson(request: pb.LearnRequest) -> StageRequest:
    settings, rows = Settings(request.rules), len(request.ids)  # type: ignore[arg-type]
    labels, folds = (
        unpack(request.labels, "The labels", rows),
        unpack(request.folds, "The folds", rows, dtype="i1"),
    )
    taught = folds != HELD_BACK
    if not (request.agents and taught.any() and np.isin(labels[taught], (0, 1)).all()):
        raise InputError("A lesson needs agents, and a label of 0 or 1 for every row that is not held back.")
    if request.stage >= settings.stages or not np.isin(folds[taught], range(FOLDS[settings.rules])).all():
        raise InputError(f"The lesson has a stage or a fold that {settings.rules} rules don't.")
    listening = from_message(request.listening, Listening) if request.stage else None
    heard = (
        unpack_finite(request.heard, "What was heard", 1 + len(listening.voices), rows) if listening else None
    )
    return StageRequest(
        request.version,
        request.stage,
        settings.rules,
        request.seed,
        request.epochs,
        labels,
        folds,
        np.ones(rows),
        listening,
        heard,
    )
