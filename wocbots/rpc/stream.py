"""Carrying many calls over a node's one stream. Messages go in parts, so that a big one holds up no small one."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterator
from typing import Any

from wocbots.errors import LimitError
from wocbots.v1.aggregator_pb2 import Part

HEARTBEAT = 0  # in place of a call's number
PART_BYTES = 2**18
MOST_BYTES = 2**31 - 1  # of one message, which is all that protobuf can read


class Outbox:
    def __init__(self) -> None:
        self._messages: dict[int, deque[Iterator[Part]]] = defaultdict(deque)  # each call's, in order
        self._turns: asyncio.Queue[int] = asyncio.Queue()  # the calls that have a message waiting

    def put(self, call: int, data: bytes = b"", **fields: Any) -> None:
        if call not in self._messages:
            self._turns.put_nowait(call)
        self._messages[call].append(_parts(call, data, fields))

    async def frames(self) -> AsyncIterator[list[Part]]:
        """Yield the parts to send. Calls take turns, a part each, and small parts that are waiting go together."""
        while True:
            frame: list[Part] = []
            size = 0
            while not frame or (size < PART_BYTES and not self._turns.empty()):
                frame.append(part := self._next_part(await self._turns.get()))
                size += part.ByteSize()
            yield frame

    def _next_part(self, call: int) -> Part:
        messages = self._messages[call]
        if not (part := next(messages[0])).more:
            messages.popleft()
        if messages:
            self._turns.put_nowait(call)
        else:
            del self._messages[call]
        return part


def _parts(call: int, data: bytes, fields: dict[str, Any]) -> Iterator[Part]:
    for start in range(0, len(data) or 1, PART_BYTES):
        end = start + PART_BYTES
        yield Part(call=call, data=data[start:end], more=end < len(data), **fields)


class Inbox:
    def __init__(self) -> None:
        self._unfinished: dict[int, bytearray] = defaultdict(bytearray)

    def size_with(self, part: Part) -> int:
        """Return how long the part's message would be with this part added."""
        return len(self._unfinished.get(part.call, b"")) + len(part.data)

    def drop(self, call: int) -> None:
        self._unfinished.pop(call, None)

    def add(self, part: Part) -> bytes | None:
        """Add a part, and return its whole message if it is the last."""
        if not (part.more or part.call in self._unfinished):
            return part.data
        self._unfinished[part.call] += part.data
        if len(self._unfinished[part.call]) > MOST_BYTES:
            raise LimitError("A message is past the limit of 2 GB.")
        return None if part.more else bytes(self._unfinished.pop(part.call))
