"""The trainer's one call."""

from collections.abc import Iterator
from contextlib import contextmanager
from traceback import clear_frames

from trainer_service.job_queue import JobQueue
from trainer_service.job_runner import JobRunner
from trainer_service.receiving import receive_job
from wocbots.crowd.models.network import Network
from wocbots.rpc.messages.chunks import chunks_of
from wocbots.rpc.security.identity import Context
from wocbots.rpc.server import Service
from wocbots.v1 import trainer_pb2 as pb
from wocbots.v1 import trainer_pb2_grpc

ACCESS = {"Fit": ("operator", "party", "train")}


class TrainerServicer:
    """Streams through the context, since a generator would keep its turn and its job until it was collected."""

    def __init__(self, runner: JobRunner, queue: JobQueue) -> None:
        self._runner = runner
        self._queue = queue

    async def Fit(self, request_iterator: object, context: Context) -> None:
        async with self._queue.turn(lambda ahead: self._tell(context, ahead=ahead)):
            with _clearing_tracebacks():
                networks = await self._train(context)
        for chunk in chunks_of(networks):
            await context.write(pb.FitResponse(networks=chunk))

    async def _train(self, context: Context) -> list[Network]:
        await self._tell(context)
        job = await receive_job(context)
        return await self._runner.train(job, lambda done: self._tell(context, done, job.schedule.steps))

    async def _tell(self, context: Context, steps_done: int = 0, steps: int = 0, ahead: int = 0) -> None:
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
