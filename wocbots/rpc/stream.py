"""Carrying many calls over a node's one stream. Messages go in parts, so that a big one holds up no small one."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterator
from io import BytesIO
from typing import Any, TypeVar

from wocbots.errors import LimitError
from wocbots.v1.aggregator_pb2 import AttachRequest, AttachResponse, Part

Frame = TypeVar("Frame", AttachRequest, AttachResponse)

HEARTBEAT = 0  # in place of a call's number
PART_BYTES = 2**18
HEADER_BYTES = 64  # more than a part takes beside its data
MOST_BYTES = 2**31 - 1  # of one message, which is all that protobuf can read


class Outbox:
    def __init__(self) -> None:
        self._messages: dict[int, deque[Iterator[dict[str, Any]]]] = defaultdict(
            deque
        )  # each call's, in order
        self._turns: asyncio.Queue[int] = asyncio.Queue()  # the calls that have a message waiting

    def put(self, call: int, data: bytes = b"", **fields: Any) -> None:
        if call not in self._messages:
            self._turns.put_nowait(call)
        self._messages[call].append(_parts(call, data, fields))

    async def frames(self, kind: type[Frame]) -> AsyncIterator[Frame]:
        """Yield the frames to send. Calls take turns, a part each, and small parts that are waiting go together."""
        while True:
            frame, size = kind(), 0
            while not size or (size < PART_BYTES and not self._turns.empty()):
                part = self._next_part(await self._turns.get())
                frame.parts.add(**part)
                size += HEADER_BYTES + len(part["data"])
            yield frame

    def _next_part(self, call: int) -> dict[str, Any]:
        messages = self._messages[call]
        if not (part := next(messages[0]))["more"]:
            messages.popleft()
        if messages:
            self._turns.put_nowait(call)
        else:
            del self._messages[call]
        return part


def _parts(call: int, data: bytes, fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for start in range(0, len(data) or 1, PART_BYTES):
        end = start + PART_BYTES
        yield {"call": call, "data": data[start:end], "more": end < len(data), **fields}


class Inbox:
    def __init__(self) -> None:
        self._unfinished: dict[int, BytesIO] = defaultdict(BytesIO)  # which gives up its bytes uncopied

    def size_with(self, part: Part) -> int:
        """Return how long the part's message would be with this part added."""
        so_far = self._unfinished[part.call].tell() if part.call in self._unfinished else 0
        return so_far + len(part.data)

    def drop(self, call: int) -> None:
        self._unfinished.pop(call, None)

    def add(self, part: Part) -> bytes | None:
        """Add a part, and return its whole message if it is the last."""
        if not (part.more or part.call in self._unfinished):
            return part.data
        self._unfinished[part.call].write(part.data)
        if self._unfinished[part.call].tell() > MOST_BYTES:
            raise LimitError("A message is past the limit of 2 GB.")
        return None if part.more else self._unfinished.pop(part.call).getvalue()
