"""A loopback proxy that records every byte that passes, in either direction."""

from collections import defaultdict

from tests.processes.forwarders import Forwarder
from wocbots.v1 import agent_pb2, aggregator_pb2

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"  # with which the side that dialled begins
DATA_FRAME = 0


class Wiretap(Forwarder):
    def __init__(self, target):
        self.streams = []
        super().__init__(target)

    def calls(self):
        """The method and the request of each call that the aggregator has made so far, over a node's stream."""
        calls = []
        for stream in [bytes(each) for each in self.streams if not each.startswith(PREFACE)]:
            unfinished = defaultdict(bytes)
            for message in _messages(stream):
                for part in aggregator_pb2.AttachResponse.FromString(message).parts:
                    unfinished[part.call] += part.data
                    if part.method not in ("", "Check") and not part.more:
                        kind = getattr(agent_pb2, f"{part.method}Request")
                        calls.append((part.method, kind.FromString(unfinished.pop(part.call))))
        return calls

    def _chunks(self, source):
        self.streams.append(record := bytearray())
        for chunk in super()._chunks(source):
            record += chunk
            yield chunk


def _messages(stream):
    """The whole gRPC messages in one direction of an HTTP/2 connection."""
    bodies, at = defaultdict(bytearray), 0
    while at + 9 <= len(stream):
        end = at + 9 + int.from_bytes(stream[at : at + 3])
        if stream[at + 3] == DATA_FRAME:
            bodies[stream[at + 5 : at + 9]] += stream[at + 9 : end]
        at = end
    for body in bodies.values():
        while len(body) >= (end := 5 + int.from_bytes(body[1:5])):
            yield bytes(body[5:end])
            del body[:end]
