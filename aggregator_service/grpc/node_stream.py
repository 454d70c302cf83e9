"""The aggregator's end of the stream that a node opened. To a generated stub it looks like a channel to the node."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import grpc
from google.protobuf.message import DecodeError

from aggregator_service.grpc.answer_sizes import HEARTBEAT_BYTES, AnswerSizes
from wocbots.crowd import limits
from wocbots.crowd.agent import Agent
from wocbots.errors import InputError, UnreachableError
from wocbots.rpc.nodes.node import GrpcNode
from wocbots.rpc.security.identity import Context
from wocbots.rpc.statuses import CallError
from wocbots.rpc.stream import HEARTBEAT, Inbox, Outbox
from wocbots.v1 import aggregator_pb2 as pb

Join = Callable[[pb.JoinRequest], Awaitable[pb.JoinResponse]]

MOST_UNANSWERED = 32 * limits.AGENTS  # far more than one node with every agent has under way

_CODES = {code.value[0]: code for code in grpc.StatusCode}


class _Awaited(NamedTuple):
    answer: asyncio.Future[Any]
    deserialise: Callable[[bytes], Any]
    most_bytes: int


class NodeStream:
    def __init__(self) -> None:
        self.agents: Mapping[str, Agent] = {}  # of its node, from its first heartbeat
        self._wider: dict[str, Agent] = {}  # the same, if a live release has had one with more columns
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()  # with the reason
        self._numbers = count(HEARTBEAT + 1)
        # A node answers each call exactly once, even one that was cancelled.
        self._unanswered: dict[int, _Awaited] = {}
        self._sizes = AnswerSizes()
        self._inbox = Inbox()
        self._outbox = Outbox()
        self._heartbeat = b""
        self._has_beaten = asyncio.Event()

    def allow_for(self, members: Iterable[Agent]) -> None:
        """Allow answers as long as these agents' models need, which may read columns that the node has dropped."""
        for member in members:
            known = self._wider or self.agents
            if member.name in known and len(member.columns) > len(known[member.name].columns):
                self._wider = {**known, member.name: member}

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
            data = request_serializer(request)
            limit = self._sizes.most_bytes(request, len(data), self._wider or self.agents)
            self._unanswered[number] = _Awaited(answer, response_deserializer, limit)
            self._outbox.put(number, data, method=path.rpartition("/")[2])
            answer.add_done_callback(partial(self._stop_waiting, number))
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
            self._inbox = Inbox()  # its node stays in the registry
            for task in tasks:
                task.cancel()

    def end(self, reason: str = "connection lost") -> str:
        """Fail the calls under way. Return the first reason for which the stream was ended."""
        if not self.ended.done():
            self.ended.set_result(reason)
        while self._unanswered:
            answer = self._unanswered.popitem()[1].answer
            if not answer.done():
                answer.set_exception(ConnectionError(self.ended.result()))
        return self.ended.result()

    def _stop_waiting(self, call: int, answer: asyncio.Future[Any]) -> None:
        self._inbox.drop(call)
        if answer.cancelled():
            self._outbox.put(call, cancel=True)

    async def _read(self, context: Context) -> None:
        try:
            while (frame := await context.read()) is not grpc.aio.EOF:
                for part in frame.parts:
                    if self.ended.done():
                        return
                    if part.call == HEARTBEAT:
                        self._take_heartbeat(part)
                    else:
                        self._take_answer(part)
        except DecodeError:
            self.end("malformed answer")

    def _take_heartbeat(self, part: pb.Part) -> None:
        if self._inbox.size_with(part) > HEARTBEAT_BYTES:
            self.end(f"its heartbeat is past the limit of {HEARTBEAT_BYTES:,} bytes")
        elif (data := self._inbox.add(part)) is not None:
            self._heartbeat = data
            self._has_beaten.set()

    def _take_answer(self, part: pb.Part) -> None:
        """Keep a part only while its call is awaited, and while the answer is no longer than the call can need."""
        if part.call not in self._unanswered:
            self.end("it answered a call twice, or one that was never made")
            return
        answer, deserialise, limit = self._unanswered[part.call]
        if not part.more:
            del self._unanswered[part.call]
        if not answer.done() and self._inbox.size_with(part) > limit:
            reason = f"malformed answer: It is longer than the {limit:,} bytes that the call can need."
            answer.set_exception(CallError(grpc.StatusCode.INTERNAL, reason))
        if answer.done() or (data := self._inbox.add(part)) is None:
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
            async for frame in self._outbox.frames(pb.AttachResponse):
                await context.write(frame)

    async def _beat(self, join: Join) -> None:
        """Pass each heartbeat on. This runs apart from the reading, since `join` may itself call the node."""
        while await self._has_beaten.wait():
            self._has_beaten.clear()
            try:
                heartbeat = pb.JoinRequest.FromString(self._heartbeat)
            except DecodeError:
                raise InputError("Call 0 of a stream must be a JoinRequest.") from None
            self._outbox.put(HEARTBEAT, (await join(heartbeat)).SerializeToString())


class NodeOnStream(GrpcNode):
    def __init__(self, stream: NodeStream) -> None:
        super().__init__(stream, "its node doesn't read its stream")
        self._stream = stream

    @property
    def ended(self) -> str:
        return self._stream.ended.result() if self._stream.ended.done() else ""

    def end(self, reason: str) -> None:
        self._stream.end(reason)
