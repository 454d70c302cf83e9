"""Carrying many calls over a node's one stream. Messages go in parts, so that a big one holds up no small one."""

import asyncio
from collections import OrderedDict, defaultdict, deque
from collections.abc import AsyncIterator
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
        # Each call's messages, with how much of each is sent. The call whose turn is next comes first.
        self._messages: OrderedDict[int, deque[tuple[bytes, int, dict[str, Any]]]] = OrderedDict()
        self._has_messages = asyncio.Event()

    def put(self, call: int, data: bytes = b"", **fields: Any) -> None:
        self._messages.setdefault(call, deque()).append((data, 0, fields))
        self._has_messages.set()

    async def frames(self, kind: type[Frame]) -> AsyncIterator[Frame]:
        """Yield the frames to send. Calls take turns, a part each, and small parts that are waiting go together."""
        while await self._has_messages.wait():
            frame, size = kind(), 0
            while self._messages and size < PART_BYTES:
                call, messages = self._messages.popitem(last=False)
                data, start, fields = messages.popleft()
                part, end = data[start : start + PART_BYTES], start + PART_BYTES
                frame.parts.add(call=call, data=part, more=end < len(data), **fields)
                size += HEADER_BYTES + len(part)
                if end < len(data):
                    messages.appendleft((data, end, fields))
                if messages:
                    self._messages[call] = messages
            if not self._messages:
                self._has_messages.clear()
            yield frame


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
