"""Answering the calls that come over a node's stream, with the servicer that also answers at its port."""

import asyncio
from functools import partial

import grpc
from google.protobuf.message_factory import GetMessageClass

from agent_node.servicer import AgentServicer
from wocbots.rpc.guard import serving_call
from wocbots.rpc.statuses import CallError
from wocbots.rpc.stream import Outbox
from wocbots.v1 import agent_pb2

REQUESTS = {
    method.name: GetMessageClass(method.input_type)
    for method in agent_pb2.DESCRIPTOR.services_by_name["AgentService"].methods
}


class StreamCalls:
    """The caller is the aggregator: the node checked its certificate when it dialled."""

    def __init__(self, servicer: AgentServicer, outbox: Outbox) -> None:
        self._servicer = servicer
        self._outbox = outbox
        self._running: dict[int, asyncio.Task[bytes]] = {}

    @property
    def is_idle(self) -> bool:
        return not self._running

    def start(self, call: int, method: str, data: bytes) -> None:
        self._running[call] = asyncio.create_task(self._answer(method, data))
        self._running[call].add_done_callback(partial(self._send, call))

    def cancel(self, call: int) -> None:
        if call in self._running:
            self._running[call].cancel()

    def close(self) -> None:
        for task in self._running.values():
            task.cancel()

    async def _answer(self, method: str, data: bytes) -> bytes:
        if method not in REQUESTS:
            raise CallError(grpc.StatusCode.UNIMPLEMENTED, f"its node has no {method}; upgrade wocbots there")
        request = REQUESTS[method].FromString(data)
        with serving_call(method, request):
            return (await getattr(self._servicer, method)(request, None)).SerializeToString()

    def _send(self, call: int, task: asyncio.Task[bytes]) -> None:
        del self._running[call]
        error = CallError(grpc.StatusCode.CANCELLED, "") if task.cancelled() else task.exception()
        if error is None:
            self._outbox.put(call, task.result())
        else:
            failure = (
                error
                if isinstance(error, CallError)
                else CallError(grpc.StatusCode.INVALID_ARGUMENT, "malformed call")
            )
            self._outbox.put(call, failure.details().encode(), status=failure.code().value[0])
