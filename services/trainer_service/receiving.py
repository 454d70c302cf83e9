"""Receiving a job, and checking it before torch sees it."""

import asyncio

import grpc
import numpy as np

from wocbots.crowd.models.network import Shape
from wocbots.errors import InputError, StateError, UnreachableError
from wocbots.learners.networks.job import Job, NetworkSpec
from wocbots.learners.networks.memory import free_bytes, require_room
from wocbots.rpc.messages.chunks import VERSION, ChunkAssembler
from wocbots.rpc.security.identity import Context
from wocbots.v1 import trainer_pb2 as pb

CHUNK_SECONDS = 60  # a caller that falls silent must not hold up those behind it


async def receive_job(context: Context) -> Job:
    outline = (await _next_chunk(context)).outline
    if outline.version != VERSION:
        raise StateError(
            f'The trainer runs wocbots {VERSION}, and the job is from "{outline.version}". Install the same on both.'
        )
    require_room(outline.size, free_bytes())
    assembler = ChunkAssembler(outline)
    while not assembler.is_complete:
        assembler.add((await _next_chunk(context)).data)
    job = assembler.value(Job)
    _require_valid(job)
    return job


async def _next_chunk(context: Context) -> pb.Piece:
    try:
        request = await asyncio.wait_for(context.read(), CHUNK_SECONDS)
    except TimeoutError:
        raise UnreachableError(
            f"No more of the job came for {CHUNK_SECONDS} seconds. Send it again."
        ) from None
    if request is grpc.aio.EOF:
        raise InputError("The job ended before all of it had come.")
    return request.job


def _require_valid(job: Job) -> None:
    """Refuse a malformed job. An index out of range would spoil the GPU for every later job of this process."""
    if job.inputs.ndim != 2 or min(*job.inputs.shape, job.copies, job.schedule.steps, job.schedule.batch) < 1:
        raise InputError("A job needs a table of inputs, and at least one copy, one step and one row a step.")
    rows, columns = job.inputs.shape
    by_row = {job.labels.shape, job.offsets.shape, job.folds.shape}
    if by_row != {(rows,)} or job.weights.shape != (len(job.specs), rows):
        raise InputError("A job's arrays disagree on the number of rows or of networks.")
    if len({len(spec.hidden) for spec in job.specs}) != 1:
        raise InputError("A job needs at least one network, and all of one depth.")
    for spec in job.specs:
        Shape(spec.hidden, job.schedule.activation, job.schedule.optimiser)
        if not _reads_within(spec, columns):
            raise InputError(f"Each network must read some of the job's {columns:,} inputs, and no others.")


def _reads_within(spec: NetworkSpec, columns: int) -> bool:
    places = spec.inputs
    is_list = places.dtype.kind == "i" and places.ndim == 1 and len(places) > 0
    return is_list and bool(np.all((places >= 0) & (places < columns)))
