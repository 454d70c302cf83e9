"""What the blocking client and the asyncio one share: where the aggregator is, what it last said, and when to retry."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import grpc
from tenacity import retry_if_exception, stop_before_delay, wait_fixed

from wocbots.crowd.answers import Batch, Description
from wocbots.rpc.address import Address
from wocbots.rpc.messages import pack_batch, to_message
from wocbots.rpc.statuses import error_of
from wocbots.rpc.tls import load_bundle
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import crowd_pb2

BATCH_ROWS = 20_000
BATCH_CELLS = 2_000_000
RETRY_SECONDS = 0.2


class ClientConnection:
    def __init__(self, address: str, certs: str | PathLike[str] | None, timeout: float) -> None:
        self.address = Address.parse(address)
        self.bundle = load_bundle(Path(certs) if certs else None)
        self.timeout = timeout
        self.descriptions: dict[tuple[Sequence[str], int], Description] = {}  # by `without` and release
        self.retries: dict[str, Any] = {
            "retry": retry_if_exception(self._has_gone),
            "stop": stop_before_delay(timeout),
            "wait": wait_fixed(RETRY_SECONDS),
            "reraise": True,
        }
        self._has_answered = False

    @contextmanager
    def calling(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failure:
            raise error_of(failure, "aggregator", self.address) from None
        self._has_answered = True

    def _has_gone(self, error: BaseException) -> bool:
        """An aggregator that never answered is more likely mistyped than restarting."""
        gone = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED
        return self._has_answered and isinstance(error, grpc.RpcError) and error.code() in gone


def batch_requests(batch: Batch, description: Description) -> Iterator[pb.PredictBatchRequest]:
    """The first is refused if the description is out of date, so that no verdict rests on rows that were misread.

    The rest go on through a change of agents, unless a probability would then be of another label.
    """
    size = min(BATCH_ROWS, description.most_rows, BATCH_CELLS // max(len(description.columns), 1))
    for number, part in enumerate(batch.split(size)):
        digest = "" if number else description.agents_digest
        yield pb.PredictBatchRequest(
            batch=pack_batch(replace(part, request_id=f"{part.request_id}/{number}")),
            agents_digest=digest,
            labels=None if digest else to_message(description.labels, crowd_pb2.Labels),
        )
