"""A node that is called over gRPC, on the stream that it opened or at its port."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import grpc
from google.protobuf.json_format import MessageToDict

from wocbots.calls.matching import TagList
from wocbots.rpc.messages.fields import unpack
from wocbots.rpc.nodes.meetings import GrpcMeetings
from wocbots.rpc.nodes.rounds import GrpcRounds
from wocbots.rpc.nodes.stub import StubCalls, reading_answer, stub_on
from wocbots.rpc.nodes.training import GrpcTraining
from wocbots.rpc.nodes.walks import GrpcWalks
from wocbots.rpc.statuses import CallError
from wocbots.v1 import agent_pb2 as pb

PROBE_SECONDS = 3

_closing: set[asyncio.Task[None]] = set()  # the loop itself holds tasks only weakly


class GrpcMatching(StubCalls):
    """Makes the `MatchingCalls`."""

    async def list_tags(self, loose: bool = False) -> TagList:
        found = await self._stub.ListTags(pb.ListTagsRequest(loose=loose))
        with reading_answer():
            tags = unpack(found.tags, "Its list of tags", dtype="<i8")
        return TagList(found.edition, found.public_key, tags, max(found.one_in, 1), found.tagged, found.ids)

    async def look_up(self, public_key: bytes, blinded: bytes) -> tuple[int, Sequence[bytes]]:
        found = await self._stub.LookUp(pb.LookUpRequest(public_key=public_key, blinded=blinded))
        return found.edition, found.evaluated


class GrpcErasure(StubCalls):
    """Makes the `ErasureCalls`."""

    async def list_kept(self, salt: bytes) -> TagList:
        found = await self._stub.ListKept(pb.ListKeptRequest(salt=salt))
        with reading_answer():
            return TagList(
                found.edition, found.public_key, unpack(found.tags, "Its list of tags", dtype="<i8")
            )

    async def forget(self, salt: bytes, digests: Sequence[bytes]) -> None:
        await self._stub.EraseIds(pb.EraseIdsRequest(salt=salt, digests=digests))


class GrpcNode(ABC):
    """Makes the `NodeCalls` on a channel, or on a stream that looks like one."""

    def __init__(self, channel: Any, unreachable: str) -> None:
        self._stub = stub_on(channel)
        self.rounds = GrpcRounds(self._stub)
        self.walks = GrpcWalks(self._stub)
        self.meetings = GrpcMeetings(self._stub)
        self.matching = GrpcMatching(self._stub)
        self.erasure = GrpcErasure(self._stub)
        self.training = GrpcTraining(self._stub)
        self._check_health = channel.unary_unary("/grpc.health.v1.Health/Check")
        self._unreachable = unreachable

    @property
    def ended(self) -> str:
        return ""

    @abstractmethod
    def end(self, reason: str) -> None:
        """End the connection, and fail the calls under way."""

    async def why_unreachable(self) -> str:
        """Return nothing if the node gives any reply, even that it has no health service."""
        try:
            await asyncio.wait_for(self._check_health(b""), PROBE_SECONDS)
        except (CallError, grpc.aio.AioRpcError) as error:
            return "" if error.code() == grpc.StatusCode.UNIMPLEMENTED else self._unreachable
        except (ConnectionError, TimeoutError, grpc.aio.UsageError):
            return self._unreachable
        return ""

    async def share_listening(self, agent: str, version: str) -> Sequence[object]:
        shared = await self._stub.ShareListening(pb.ShareListeningRequest(agent=agent, version=version))
        return [
            MessageToDict(each, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)
            for each in shared.stages
        ]

    async def load_models(self) -> Mapping[str, Sequence[str]]:
        loaded = await self._stub.LoadModels(pb.LoadModelsRequest())
        return {each.agent: each.versions for each in loaded.agents}


class NodeAtPort(GrpcNode):
    def __init__(self, channel: grpc.aio.Channel, address: str) -> None:
        super().__init__(channel, f"can't be reached at {address}")
        self._channel = channel

    def end(self, reason: str) -> None:
        _closing.add(task := asyncio.create_task(self._channel.close(None)))
        task.add_done_callback(_closing.discard)
