"""The aggregator's end of the stream that a node opened. To a generated stub it looks like a channel to the node."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from wocbots.crowd import limits
from wocbots.errors import InputError, UnreachableError
from wocbots.rpc.identity import Context
from wocbots.rpc.statuses import CallError
from wocbots.rpc.stream import HEARTBEAT, Inbox, Outbox
from wocbots.v1 import aggregator_pb2 as pb

Join = Callable[[pb.JoinRequest], Awaitable[pb.JoinResponse]]

MOST_UNANSWERED = 32 * limits.AGENTS  # far more than one node with every agent has under way

_CODES = {code.value[0]: code for code in grpc.StatusCode}


class NodeStream:
    def __init__(self) -> None:
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()  # with the reason
        self._numbers = count(HEARTBEAT + 1)
        # A node answers each call exactly once, even one that was cancelled.
        self._unanswered: dict[int, tuple[asyncio.Future[Any], Callable[[bytes], Any]]] = {}
        self._outbox = Outbox()
        self._heartbeat = b""
        self._has_beaten = asyncio.Event()

    def unary_unary(
        self, path: str, request_serializer: Any = bytes, response_deserializer: Any = bytes, **_: object
    ) -> Callable[[Any], asyncio.Future[Any]]:
        def call(request: Any) -> asyncio.Future[Any]:
            number, answer = next(self._numbers), asyncio.get_running_loop().create_future()
            if len(self._unanswered) >= MOST_UNANSWERED:
                self.end("it has left too many calls unanswered")
            if self.ended.done():
                answer.set_exception(ConnectionError(self.ended.result()))
                return answer
            self._unanswered[number] = answer, response_deserializer
            self._outbox.put(number, request_serializer(request), method=path.rpartition("/")[2])
            answer.add_done_callback(
                lambda _: self._outbox.put(number, cancel=True) if answer.cancelled() else None
            )
            return answer

        return call

    async def run(self, context: Context, join: Join) -> None:
        """Carry calls until either side ends the stream. `join` is given each heartbeat, and may refuse the node."""
        tasks: list[asyncio.Future[Any]] = [
            asyncio.create_task(each)
            for each in (self._read(context), self._write(context), self._beat(join))
        ]
        try:
            done, _ = await asyncio.wait([*tasks, self.ended], return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
            raise UnreachableError(f"The aggregator dropped this node's stream: {self.end()}.")
        finally:
            self.end()
            for task in tasks:
                task.cancel()

    def end(self, reason: str = "connection lost") -> str:
        """Fail the calls under way. Gives the first reason for which the stream was ended."""
        if not self.ended.done():
            self.ended.set_result(reason)
        while self._unanswered:
            _, (answer, _) = self._unanswered.popitem()
            if not answer.done():
                answer.set_exception(ConnectionError(self.ended.result()))
        return self.ended.result()

    async def _read(self, context: Context) -> None:
        inbox = Inbox()
        try:
            while (frame := await context.read()) is not grpc.aio.EOF:
                for part in frame.parts:
                    if part.call != HEARTBEAT and part.call not in self._unanswered:
                        self.end("it answered a call twice, or one that was never made")
                        return
                    if (data := inbox.add(part)) is not None:
                        self._take(part, data)
        except DecodeError:
            self.end("malformed answer")

    def _take(self, part: pb.Part, data: bytes) -> None:
        if part.call == HEARTBEAT:
            self._heartbeat = data
            self._has_beaten.set()
            return
        answer, deserialise = self._unanswered.pop(part.call)
        if answer.done():
            return
        if part.status:
            code = _CODES.get(part.status, grpc.StatusCode.UNKNOWN)
            answer.set_exception(CallError(code, data.decode(errors="replace")))
            return
        try:
            answer.set_result(deserialise(data))
        except DecodeError:
            answer.set_exception(CallError(grpc.StatusCode.INTERNAL, "malformed answer"))

    async def _write(self, context: Context) -> None:
        with suppress(grpc.aio.BaseError):  # the node has gone
            async for parts in self._outbox.frames():
                await context.write(pb.AttachResponse(parts=parts))

    async def _beat(self, join: Join) -> None:
        """Apart from the reading, since `join` may itself call the node."""
        while await self._has_beaten.wait():
            self._has_beaten.clear()
            try:
                heartbeat = pb.JoinRequest.FromString(self._heartbeat)
            except DecodeError:
                raise InputError("Call 0 of a stream must be a JoinRequest.") from None
            self._outbox.put(HEARTBEAT, (await join(heartbeat)).SerializeToString())
