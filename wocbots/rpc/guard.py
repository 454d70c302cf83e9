"""The guard in front of every handler, which checks the caller and decides which errors the caller may see."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from time import perf_counter
from typing import Any

import grpc

from wocbots.access import require_allowed
from wocbots.errors import BusyError, DeniedError, WocbotsError
from wocbots.logs import note_round
from wocbots.rpc import metrics
from wocbots.rpc.security.identity import Context, caller_of
from wocbots.rpc.statuses import CallError, status_of

log = logging.getLogger(__name__)

# For which the refusal of one call too many is held. A flood that was refused at once would come back as fast as the
# service could refuse it.
BUSY_SECONDS = 0.025

Handler = Any  # grpc.RpcMethodHandler, which is generic only in its type stubs
Access = Mapping[str, Collection[str]]  # for each method's path, the roles, grants and hosts that may call it


class Guard(grpc.aio.ServerInterceptor):
    """Denies any method that is not listed. An interceptor can't see certificates, so it wraps the handlers."""

    def __init__(self, access: Access, shut_out: Collection[str]) -> None:
        self._access = access
        self._shut_out = shut_out
        self._guarded: dict[str, Handler] = {}
        self._under_way = 0  # calls, without streams

    async def until_idle(self) -> None:
        """Wait until no call is under way. Streams don't count, since they may never end."""
        while self._under_way:
            await asyncio.sleep(0.02)

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Handler]], handler_call_details: grpc.HandlerCallDetails
    ) -> Handler:
        method = handler_call_details.method
        if method not in self._guarded and (handler := await continuation(handler_call_details)):
            self._guarded[method] = self._wrap(method, handler)
        return self._guarded.get(method)

    def _wrap(self, method: str, handler: Handler) -> Handler:
        kind = "_".join(
            "stream" if each else "unary" for each in (handler.request_streaming, handler.response_streaming)
        )
        behaviour = getattr(handler, kind)

        async def answer(request: Any, context: Context) -> Any:
            self._under_way += 1
            try:
                async with self._guarding(method, request, context):
                    return await behaviour(request, context)
            finally:
                self._under_way -= 1

        async def stream(request: Any, context: Context) -> AsyncIterator[Any]:
            async with self._guarding(method, request, context):
                responses = behaviour(request, context)
                if isinstance(responses, AsyncIterator):
                    async for response in responses:
                        self._admit(method, context)  # a stream may outlast its caller's certificate
                        yield response
                else:
                    await responses  # it writes to the context itself, as the health service's Watch does

        return handler._replace(**{kind: stream if handler.response_streaming else answer})

    @asynccontextmanager
    async def _guarding(self, method: str, request: object, context: Context) -> AsyncIterator[None]:
        try:
            with serving_call(method, request, context.peer):
                self._admit(method, context)
                yield
        except CallError as error:
            if isinstance(error.__cause__, BusyError):
                await asyncio.sleep(BUSY_SECONDS)
            await context.abort(error.code(), error.details())

    def _admit(self, method: str, context: Context) -> None:
        name = method.rpartition("/")[2]
        if method not in self._access:
            raise DeniedError(f"Nobody may call {name}.")
        require_allowed(caller_of(context), name, self._access[method], self._shut_out)


@contextmanager
def serving_call(
    method: str, request: object, peer: Callable[[], str] = lambda: "aggregator"
) -> Iterator[None]:
    """Count a call, mark its log lines with its round, and turn its errors into what the caller may see."""
    started, code = perf_counter(), grpc.StatusCode.CANCELLED
    note_round(_round_id_of(request))
    try:
        yield
        code = grpc.StatusCode.OK
    except WocbotsError as error:
        code, details = status_of(error)
        # The message is left out, since it may quote the caller's cells. A flood is logged once, where it is noticed.
        if not isinstance(error, BusyError):
            log.warning("call refused", extra={"method": method, "status": code.name, "peer": peer()})
        raise CallError(code, details) from error
    except grpc.aio.AbortError:
        raise
    except Exception:
        # The exception's text may hold cell values, so the caller is not sent it.
        code = grpc.StatusCode.INTERNAL
        log.exception("call failed", extra={"method": method})
        raise CallError(code, "an internal error; see that service's log") from None
    finally:
        seconds = perf_counter() - started
        metrics.count_call(method, code.name, seconds)
        log.debug("call served", extra={"method": method, "status": code.name, "seconds": seconds})


def _round_id_of(request: object) -> str:
    """Return the request's round id, or "". A game's calls have a `round` too, but it is a number and no id."""
    found = getattr(request, "round", "") or getattr(getattr(request, "appointment", None), "round", "")
    return found if isinstance(found, str) else ""
