"""A `Trainer` that hands each job to the trainer service."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import grpc

from wocbots.crowd.network import Network
from wocbots.errors import UnreachableError, WocbotsError
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.chunks import ChunkAssembler, chunks_of
from wocbots.rpc.identity import TRAINER
from wocbots.rpc.statuses import error_of
from wocbots.rpc.tls import Bundle, require_tls_off_loopback
from wocbots.training.job import Job
from wocbots.v1 import trainer_pb2 as pb
from wocbots.v1.trainer_pb2_grpc import TrainerServiceStub

log = logging.getLogger(__name__)

JOB_SECONDS = 24 * 3600  # a trainer that has died is found out much sooner, by the channel's pings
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
        # Closing the channel cancels the call.
        with open_channel(self.address, self.bundle, TRAINER.host) as channel:
            chunks = self._chunks_among(TrainerServiceStub(channel).Fit(requests, timeout=JOB_SECONDS))
            assembler = ChunkAssembler(next(chunks).outline)
            for chunk in chunks:
                assembler.add(chunk.data)
        return assembler.value(list[Network])

    def _chunks_among(self, responses: Iterator[pb.FitResponse]) -> Iterator[pb.Piece]:
        has_answered = False
        try:
            for response in responses:
                has_answered = True
                if response.HasField("progress"):
                    self.on_progress(response.progress)
                else:
                    yield response.networks
        except grpc.RpcError as failure:
            raise self._explain(failure, has_answered) from None

    def _explain(self, failure: grpc.RpcError, has_answered: bool) -> WocbotsError:
        if has_answered and failure.code() in BROKEN:
            return UnreachableError(
                f"The trainer at {self.address} went away in the middle of a job, so nothing was changed. "
                "Start it, and train again."
            )
        return error_of(failure, "trainer", self.address)
