"""An AgentService stub whose calls raise our own errors."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import grpc

from wocbots.errors import InputError, LimitError, WocbotsError
from wocbots.rpc.messages.texts import make_printable
from wocbots.rpc.statuses import CallError
from wocbots.v1.agent_pb2_grpc import AgentServiceStub

if TYPE_CHECKING:
    from wocbots.v1.agent_pb2_grpc import AgentServiceAsyncStub

Stub: TypeAlias = "AgentServiceAsyncStub"


class StubCalls:
    """Makes one group of a node's calls through a stub."""

    def __init__(self, stub: Stub) -> None:
        self._stub = stub


def stub_on(channel: Any) -> Stub:
    """Return a stub on a channel or a node's stream. The answers' words lose their control characters."""
    return AgentServiceStub(cast(grpc.aio.Channel, _CheckedChannel(channel)))


@contextmanager
def reading_answer() -> Iterator[None]:
    """Blame the node for whatever can't be unpacked in this block."""
    try:
        yield
    except InputError as error:
        raise WocbotsError(f"malformed answer: {error}") from None


class _CheckedChannel:
    def __init__(self, channel: Any) -> None:
        self._channel = channel

    def unary_unary(self, path: str, **serialisers: Any) -> Callable[..., Awaitable[Any]]:
        call = self._channel.unary_unary(path, **serialisers)

        async def checked(request: Any, **options: Any) -> Any:
            try:
                sent = call(request, **options)
                del request  # so that the next agent's request reuses its memory
                answer = await sent
            except grpc.aio.UsageError as error:  # the channel is closed
                raise ConnectionError(str(error)) from None
            except (CallError, grpc.aio.AioRpcError) as error:
                kind = _ERRORS.get(error.code(), WocbotsError)
                raise kind(error.details() or error.code().name) from None
            if answer is None:  # as gRPC gives it from a port, when it can't be parsed
                raise WocbotsError("malformed answer")
            make_printable(answer)
            return answer

        return checked


_ERRORS: dict[grpc.StatusCode, type[Exception]] = {
    grpc.StatusCode.UNAVAILABLE: ConnectionError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: LimitError,
}
