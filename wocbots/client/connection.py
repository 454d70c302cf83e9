"""What the blocking and asyncio clients share: the address, cached descriptions and the retry policy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import grpc
from tenacity import retry_if_exception, stop_before_delay, wait_fixed

from wocbots.crowd.answers import Description, read_question
from wocbots.rpc.address import Address
from wocbots.rpc.security.tls import load_bundle
from wocbots.rpc.statuses import error_of

M = TypeVar("M")

RETRY_SECONDS = 0.2


class ClientConnection:
    def __init__(
        self, address: str, certs: str | PathLike[str] | None, timeout: float, question: str | None
    ) -> None:
        self.question = read_question(question)
        self.address = Address.parse(address)
        self.bundle = load_bundle(Path(certs) if certs else None)
        self.timeout = timeout
        self.descriptions: dict[tuple[Sequence[str], int], Description] = {}  # by `without` and release
        self.retries: dict[str, Any] = {
            "retry": retry_if_exception(self._should_retry),
            "stop": stop_before_delay(timeout),
            "wait": wait_fixed(RETRY_SECONDS),
            "reraise": True,
        }
        self._has_answered = False

    def addressed(self, request: M) -> M:
        """Put the client's question on a request, unless it is one that concerns the whole crowd."""
        if self.question and hasattr(request, "question"):
            request.question = self.question
        return request

    @contextmanager
    def calling(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failure:
            raise error_of(failure, "aggregator", self.address) from None
        self._has_answered = True

    def _should_retry(self, error: BaseException) -> bool:
        """Return whether to retry. An aggregator that never answered is more likely mistyped than restarting."""
        gone = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED
        return self._has_answered and isinstance(error, grpc.RpcError) and error.code() in gone
