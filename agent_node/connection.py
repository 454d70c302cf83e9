"""Joining an aggregator by dialling out to it, staying joined, and leaving."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import grpc

from agent_node.servicer import AgentServicer
from agent_node.stream_calls import StreamCalls
from wocbots.calls.node import HEARTBEAT_SECONDS, HeartbeatReply, node_name
from wocbots.errors import RemovedError, StateError
from wocbots.party.hosted_agents import HostedAgents
from wocbots.rpc.address import Address
from wocbots.rpc.messages.fields import from_message
from wocbots.rpc.nodes.heartbeats import pack_heartbeat
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.statuses import error_of
from wocbots.rpc.stream import HEARTBEAT, Inbox, Outbox
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import aggregator_pb2_grpc

log = logging.getLogger(__name__)

Stream: TypeAlias = "grpc.aio.StreamStreamCall[pb.AttachRequest, pb.AttachResponse]"

# The aggregator answers every heartbeat. A connection that is silent this long was cut, though it looks alive.
SILENCE_SECONDS = 15
REFUSALS = (
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)


class Connection:
    """Keeps a node joined to one aggregator. `dial` opens a channel to it."""

    def __init__(
        self,
        hosted: HostedAgents,
        servicer: AgentServicer,
        aggregator: Address,
        dial: Callable[[], grpc.aio.Channel],
        bundle: Bundle | None = None,
    ) -> None:
        self._hosted = hosted
        self._servicer = servicer
        self._aggregator = aggregator
        self._dial = dial
        self._bundle = bundle
        self._shown = ""  # the serial number of the certificate that the aggregator knows this node by
        self._unknown_refused: list[str] = []
        self._trouble: str | None = None
        self._unready = ""
        self._stream: tuple[Outbox, StreamCalls] | None = None  # while one is open

    @property
    def is_joined(self) -> bool:
        return self._trouble == ""

    @property
    def is_untried(self) -> bool:
        return self._trouble is None

    @property
    def is_idle(self) -> bool:
        return not self._stream or self._stream[1].is_idle

    @property
    def trouble(self) -> str:
        """Return why the node can't serve this aggregator now, if it can't."""
        if self._trouble is None:
            return f"The aggregator at {self._aggregator} has yet to answer."
        return self._trouble or self._unready

    def beat(self) -> None:
        """Send a heartbeat now."""
        if self._stream:
            self._stream[0].put(HEARTBEAT, pack_heartbeat(self._hosted.heartbeat()).SerializeToString())

    async def stay_joined(self, is_wanted: Callable[[], bool] = lambda: True) -> None:
        """Stay joined until cancelled or refused. A stream that ends is opened again while the address `is_wanted`.

        Each stream dials afresh, since the last connection may be dead.
        """
        while is_wanted():
            async with self._dial() as channel:
                stub = aggregator_pb2_grpc.AggregatorServiceStub(channel)
                try:
                    await self._attach(stub)
                    self._report(f"The aggregator at {self._aggregator} has closed the stream.")
                except TimeoutError:
                    self._report(f"The aggregator at {self._aggregator} has fallen silent.")
                except grpc.aio.AioRpcError as failure:
                    self._report(self._explain(failure))
                except asyncio.CancelledError:
                    with suppress(grpc.aio.AioRpcError):
                        await stub.Leave(pb.LeaveRequest(node=self._hosted.id), timeout=1)
                    raise
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _attach(self, stub: "aggregator_pb2_grpc.AggregatorServiceAsyncStub") -> None:
        self._shown = self._serial()
        stream, outbox = stub.Attach(), Outbox()
        calls = StreamCalls(self._servicer, outbox)
        self._stream = outbox, calls
        work = self._keep_beating(), _write(outbox, stream), self._show_renewals(stub)
        tasks = [asyncio.create_task(each) for each in work]
        try:
            await self._read(stream, calls)
        finally:
            self._stream = None
            calls.close()
            for task in tasks:
                task.cancel()

    async def _read(self, stream: Stream, calls: StreamCalls) -> None:
        inbox = Inbox()
        async with asyncio.timeout(SILENCE_SECONDS) as silence:
            async for frame in stream:
                silence.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)
                for part in frame.parts:
                    if (data := inbox.add(part)) is not None:
                        self._take(part, data, calls)

    def _take(self, part: pb.Part, data: bytes, calls: StreamCalls) -> None:
        if part.call == HEARTBEAT:
            self._hear(data)
        elif part.cancel:
            calls.cancel(part.call)
        else:
            calls.start(part.call, part.method, data)

    async def _keep_beating(self) -> None:
        while True:
            self.beat()
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _show_renewals(self, stub: "aggregator_pb2_grpc.AggregatorServiceAsyncStub") -> None:
        """Show each new certificate in one call. Dialling again would fail the rounds and trainings under way."""
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if (serial := self._serial()) != self._shown:
                request = pb.JoinRequest(node=self._hosted.id, trouble=self._hosted.heartbeat().trouble)
                with suppress(grpc.aio.AioRpcError):
                    await stub.Join(request, timeout=SILENCE_SECONDS)
                    self._shown = serial

    def _serial(self) -> str:
        return self._bundle.identity.serial if self._bundle else ""

    def _hear(self, data: bytes) -> None:
        response = pb.JoinResponse.FromString(data)
        self._hosted.hear(from_message(response, HeartbeatReply))
        self._unready = response.unready
        self._report(response.trouble)
        if (unknown := response.unknown_refused[:]) and unknown != self._unknown_refused:
            log.warning("--refuse names no party that has joined", extra={"names": unknown})
        self._unknown_refused = unknown

    def _explain(self, failure: grpc.aio.AioRpcError) -> str:
        """Return what went wrong, or raise if trying again would be of no use."""
        if failure.code() == grpc.StatusCode.UNIMPLEMENTED:
            self._trouble = (
                f"The service at {self._aggregator} is an older aggregator, or none at all. "
                "Upgrade wocbots on the aggregator, or check the port."
            )
            raise StateError(self._trouble) from None
        error = error_of(failure, "aggregator", self._aggregator)
        if isinstance(error, RemovedError):
            raise error from None
        if failure.code() in REFUSALS and self._serial() == self._shown:  # a renewed one may be taken
            self._trouble = str(error)
            raise error from None
        return str(error)

    def _report(self, trouble: str) -> None:
        if trouble == self._trouble:
            return
        self._trouble = trouble
        if trouble:
            log.warning("not joined", extra={"reason": trouble})
        else:
            log.info(
                "joined", extra={"aggregator": str(self._aggregator), "node": node_name(self._hosted.id)}
            )


async def _write(outbox: Outbox, stream: Stream) -> None:
    """Send the outbox's frames. A task of gRPC's own would wait on the outbox for ever once the stream had ended."""
    with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):  # the reader is told why
        async for frame in outbox.frames(pb.AttachRequest):
            await stream.write(frame)
