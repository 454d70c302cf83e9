"""The trainer's one call, which receives a job, checks it before torch sees it, and streams the networks back."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import clear_frames

import grpc
import numpy as np

from trainer_service.jobs import JobQueue, JobRunner
from wocbots.crowd.models.network import Network, Shape
from wocbots.errors import InputError, StateError, UnreachableError
from wocbots.learners.networks.job import Job, NetworkSpec
from wocbots.learners.networks.memory import free_bytes, require_room
from wocbots.rpc.messages.chunks import VERSION, ChunkAssembler, chunks_of
from wocbots.rpc.security.identity import Context
from wocbots.rpc.server import Service
from wocbots.v1 import trainer_pb2 as pb
from wocbots.v1 import trainer_pb2_grpc

ACCESS = {"Fit": ("operator", "party", "train")}
CHUNK_SECONDS = 60  # a caller that falls silent must not hold up those behind it


class TrainerServicer:
    """Streams through the context, since a generator would keep its turn and its job until it was collected."""

    def __init__(self, runner: JobRunner, queue: JobQueue) -> None:
        self._runner = runner
        self._queue = queue

    async def Fit(self, request_iterator: object, context: Context) -> None:
        async with self._queue.turn(lambda ahead: self._report(context, ahead=ahead)):
            with _clearing_tracebacks():
                networks = await self._train(context)
        for chunk in chunks_of(networks):
            await context.write(pb.FitResponse(networks=chunk))

    async def _train(self, context: Context) -> list[Network]:
        await self._report(context)
        job = await _receive_job(context)
        return await self._runner.train(job, lambda done: self._report(context, done, job.schedule.steps))

    async def _report(self, context: Context, steps_done: int = 0, steps: int = 0, ahead: int = 0) -> None:
        progress = pb.Progress(ahead=ahead, steps_done=steps_done, steps=steps, device=self._runner.device)
        await context.write(pb.FitResponse(progress=progress))


@contextmanager
def _clearing_tracebacks() -> Iterator[None]:
    """Clear the frames of any error, which would keep the job in memory until Python next collected cycles."""
    try:
        yield
    except BaseException as error:
        for each in (error, error.__context__):
            clear_frames(each.__traceback__ if each else None)
        raise


def trainer_service(runner: JobRunner, queue: JobQueue) -> Service:
    add = trainer_pb2_grpc.add_TrainerServiceServicer_to_server
    return Service("wocbots.v1.TrainerService", TrainerServicer(runner, queue), add, ACCESS)


async def _receive_job(context: Context) -> Job:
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
    shapes = job.labels.shape, job.offsets.shape, job.folds.shape, job.weights.shape
    if shapes != (*[(*job.target.shape, rows)] * 2, (rows,), (len(job.specs), rows)):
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
