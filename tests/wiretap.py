"""A loopback proxy that records every byte that passes, in either direction."""

from tests.forwarders import Forwarder


class Wiretap(Forwarder):
    def __init__(self, target):
        self.streams = []
        super().__init__(target)

    def _chunks(self, source):
        self.streams.append(record := bytearray())
        for chunk in super()._chunks(source):
            record += chunk
            yield chunk
