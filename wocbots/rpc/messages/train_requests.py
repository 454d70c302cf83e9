"""A training's plan on the wire."""

import numpy as np

from wocbots.aggregator.train.plan import TrainingPlan
from wocbots.crowd.crowd import Settings
from wocbots.crowd.pushes import Wording
from wocbots.data.columns.column import Column, Labels
from wocbots.data.labels.sampling import Sampling
from wocbots.data.limits import check_ids
from wocbots.errors import InputError
from wocbots.rpc.messages.fields import (
    from_message,
    pack,
    pack_table,
    pack_times,
    to_message,
    unpack,
    unpack_finite,
    unpack_table,
)
from wocbots.rpc.messages.texts import require_short_texts
from wocbots.targets.registry import target_for
from wocbots.targets.target import Values
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import crowd_pb2


def pack_plan(plan: TrainingPlan) -> pb.TrainRequest:
    """Return the plan as a request. Groups go as numbers and digests, so their names stay with the caller."""
    sampling = plan.sampling
    is_yes_or_no = plan.values.dtype == bool
    return pb.TrainRequest(
        ids=plan.ids,
        positive=plan.values.tolist() if is_yes_or_no else (),
        values=b"" if is_yes_or_no else pack(plan.values, "<f8"),
        exposures=b"" if sampling.exposures is None else pack(sampling.exposures, "<f8"),
        labels=to_message(plan.labels, crowd_pb2.Labels),
        id_column=plan.id_column,
        settings=to_message(plan.settings, crowd_pb2.Settings) if plan.settings else None,
        everyone=plan.everyone,
        candidate=plan.candidate,
        threshold=plan.threshold,
        costs=plan.costs,
        epsilon=plan.epsilon,
        question=plan.question,
        constraints=plan.constraints,
        unread_columns=plan.unread_columns,
        job=plan.job,
        wordings={name: to_message(each, pb.Wording) for name, each in plan.wordings.items()},
        group_column=sampling.group_column,
        groups=b"" if sampling.groups is None else pack(sampling.groups, "<i4"),
        persons=b"" if sampling.persons is None else pack(sampling.persons, "<i8"),
        time_column=to_message(sampling.time_column, crowd_pb2.Column) if sampling.time_column else None,
        times=pack_times(sampling.times),
        weight_column=sampling.weight_column,
        weights=b"" if sampling.weights is None else pack(sampling.weights, "<f8"),
        own_columns=[to_message(column, crowd_pb2.Column) for column in plan.own_columns],
        own_cells=pack_table(plan.own_cells),
    )


def unpack_plan(request: pb.TrainRequest) -> TrainingPlan:
    check_ids(request.ids, "the request")
    require_short_texts(request)
    return TrainingPlan(
        list(request.ids),
        _unpack_values(request, labels := from_message(request.labels, Labels)),
        labels,
        request.id_column,
        _unpack_sampling(request),
        [from_message(column, Column) for column in request.own_columns],
        unpack_table(request.own_cells, len(request.ids)),
        request.everyone,
        request.candidate,
        settings=from_message(request.settings, Settings) if request.HasField("settings") else None,
        threshold=request.threshold if request.HasField("threshold") else None,
        costs=tuple(request.costs) or None,
        wordings={name: from_message(each, Wording) for name, each in request.wordings.items()},
        epsilon=request.epsilon if request.HasField("epsilon") else None,
        question=request.question,
        constraints=dict(request.constraints),
        unread_columns=request.unread_columns[:],
        job=request.job,
    )


def _unpack_values(request: pb.TrainRequest, labels: Labels) -> Values:
    target = target_for(labels)
    values = (
        unpack(request.values, "The labels", dtype="<f8")
        if request.values
        else np.array(request.positive, float)
    )
    for rule, broken in target.faults(values).items():
        if broken.any():
            raise InputError(f"The request has the label {values[broken][0]:g}, but {rule}.")
    return target.typed(values)


def _unpack_sampling(request: pb.TrainRequest) -> Sampling:
    rows, grouped = len(request.ids), request.group_column
    column = from_message(request.time_column, Column) if request.HasField("time_column") else None
    if (request.groups and not grouped) or (request.times and not column):
        raise InputError("Groups and times each need the name of their column.")
    weights = unpack_finite(request.weights, "The weights", rows, dtype="<f8") if request.weights else None
    groups = unpack(request.groups, "The groups", rows, dtype="<i4") if grouped else None
    times = unpack_finite(request.times, "The times", rows, dtype="<f8") if column else None
    persons = (
        unpack(request.persons, "The persons", rows, dtype="<i8") if grouped and request.persons else None
    )
    exposure = request.labels.exposure
    return Sampling(
        grouped,
        groups,
        column,
        times,
        request.weight_column if request.weights else "",
        weights,
        exposure,
        unpack_finite(request.exposures, "The exposures", rows, dtype="<f8") if exposure else None,
        persons=persons,
    )
