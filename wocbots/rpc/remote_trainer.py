"""A `Trainer` that sends each job to the trainer service."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import grpc

from wocbots.access import TRAINER
from wocbots.crowd.models.network import Network
from wocbots.errors import UnreachableError
from wocbots.learners.cancellation import stop_if_cancelled
from wocbots.learners.networks.job import Job
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.messages.chunks import ChunkAssembler, chunks_of
from wocbots.rpc.security.tls import Bundle, require_tls_off_loopback
from wocbots.rpc.statuses import error_of
from wocbots.rpc.watchdog import Watchdog
from wocbots.v1 import trainer_pb2 as pb
from wocbots.v1.trainer_pb2_grpc import TrainerServiceStub

log = logging.getLogger(__name__)

JOB_SECONDS = 24 * 3600  # a trainer that has died or frozen is found out in seconds
BROKEN = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)


def mention_queue(progress: pb.Progress) -> None:
    if progress.ahead:
        log.warning("Waiting for the trainer. Jobs ahead: %d.", progress.ahead)


@dataclass(frozen=True)
class RemoteTrainer:
    """If `on_progress` raises, or the user interrupts, the job is cancelled."""

    address: Address
    bundle: Bundle | None = None
    on_progress: Callable[[pb.Progress], None] = mention_queue

    def __post_init__(self) -> None:
        require_tls_off_loopback(self.address, self.bundle)

    def __call__(self, job: Job) -> list[Network]:
        requests = (pb.FitRequest(job=chunk) for chunk in chunks_of(job))
        with self._channel() as channel:  # closing it cancels the call
            call = TrainerServiceStub(channel).Fit(requests, timeout=JOB_SECONDS)
            with Watchdog(self._channel(), call.cancel) as watchdog:
                chunks = self._chunks_among(call, watchdog)
                assembler = ChunkAssembler(next(chunks).outline)
                for chunk in chunks:
                    assembler.add(chunk.data)
        return assembler.value(list[Network])

    def _channel(self) -> grpc.Channel:
        return open_channel(self.address, self.bundle, TRAINER.host)

    def _chunks_among(self, responses: Iterator[pb.FitResponse], watchdog: Watchdog) -> Iterator[pb.Piece]:
        has_answered = False
        try:
            for response in responses:
                has_answered = True
                stop_if_cancelled()
                if response.HasField("progress"):
                    self.on_progress(response.progress)
                else:
                    yield response.networks
        except grpc.RpcError as failure:
            if watchdog.found_frozen:
                trouble = "has stopped answering, so nothing was changed. Restart it"
            elif has_answered and failure.code() in BROKEN:
                trouble = "went away in the middle of a job, so nothing was changed. Start it"
            else:
                raise error_of(failure, "trainer", self.address) from None
            raise UnreachableError(f"The trainer at {self.address} {trouble}, and train again.") from None
