"""A party's node over Attach, written from the protos alone, which misbehaves when a test tells it to."""

import threading
from collections import defaultdict
from contextlib import suppress
from queue import SimpleQueue
from uuid import uuid4

import grpc
import numpy as np

from wocbots.access import AGGREGATOR
from wocbots.calls.node import PROTOCOL
from wocbots.privacy.oprf import Key, count_ids, inputs_of, new_seed
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.security.tls import load_bundle
from wocbots.v1 import agent_pb2
from wocbots.v1 import aggregator_pb2 as pb

UNIMPLEMENTED = 12


class ScriptedNode:
    """One solitary agent, whose opinion of each id is in `opinions`.

    `scripts[method](call, answer)`, where there is one, gives the frames to send in place of the honest answer.
    """

    def __init__(self, aggregator, name, opinions, bundle=None):
        self.name, self.scripts, self.calls, self.refusal = name, {}, [], ""
        self.reading = threading.Event()
        self.reading.set()
        self._opinions, self._versions, self._id = opinions, set(), uuid4().hex
        self._closed = threading.Event()
        # Left to itself, gRPC would buffer megabytes for a node that has stopped reading.
        self._channel = (
            open_channel(Address.parse(aggregator), load_bundle(bundle), AGGREGATOR.host)
            if bundle
            else grpc.insecure_channel(aggregator, [("grpc.http2.bdp_probe", 0)])
        )
        threading.Thread(target=self._stay_joined, daemon=True).start()

    def behave(self):
        self.scripts = {}
        self.reading.set()

    def hold(self, method):
        """Keep back the answers to a method until the event that this returns is set."""
        released = threading.Event()
        self.scripts[method] = lambda call, answer: released.wait() and [frame(call, answer)]
        return released

    def close(self):
        self._closed.set()
        self.reading.set()
        self._channel.close()

    def _stay_joined(self):
        attach = self._channel.stream_stream(
            "/wocbots.v1.AggregatorService/Attach", response_deserializer=pb.AttachResponse.FromString
        )
        while not self._closed.wait(0.1):
            outbox, ended = SimpleQueue(), threading.Event()
            threading.Thread(target=self._beat, args=(outbox, ended), daemon=True).start()
            try:
                with suppress(ValueError):
                    self._read(attach(iter(outbox.get, None)), outbox)
            except grpc.RpcError as failure:
                self.refusal = failure.details()
            ended.set()
            outbox.put(None)

    def _beat(self, outbox, ended):
        agent = {"name": self.name, "party": self.name, "columns": ["opinion"], "solitary": True}
        while not ended.is_set():
            offer = {"agent": agent, "versions": list(self._versions)}
            hello = pb.JoinRequest(node=self._id, offers=[offer], matches_blind=hasattr(self, "LookUp"))
            hello.protocol, hello.learns_from_sums = PROTOCOL, hasattr(self, "SumLabels")
            outbox.put(frame(0, hello.SerializeToString()))
            ended.wait(0.2)

    def _read(self, stream, outbox):
        unfinished = defaultdict(bytes)
        for response in stream:
            self.reading.wait()
            for part in response.parts:
                if part.call and not part.cancel:
                    unfinished[part.call] += part.data
                    if not part.more:
                        work = part.call, part.method, unfinished.pop(part.call), outbox
                        threading.Thread(target=self._answer, args=work, daemon=True).start()

    def _answer(self, call, method, data, outbox):
        if not hasattr(self, method):
            return outbox.put(frame(call, b"", status=UNIMPLEMENTED))
        script = self.scripts.get(method, lambda call, answer: [frame(call, answer)])
        request = getattr(agent_pb2, f"{method}Request").FromString(data)
        self.calls.append(method)
        for each in script(call, getattr(self, method)(request).SerializeToString()):
            outbox.put(each)
        return None

    def MatchIds(self, request):
        return agent_pb2.MatchIdsResponse(held=bytes(each in self._opinions for each in request.ids))

    def Learn(self, request):
        self._versions.add(request.version)
        return agent_pb2.LearnResponse(opinions=[{"author": self.name, "values": self._of(request.ids)}])

    def Truth(self, request):
        return agent_pb2.TruthResponse(opinion=self._of(request.ids))

    def _of(self, ids):
        return np.array([self._opinions.get(each, np.nan) for each in ids], "<f4").tobytes()


class BlindNode(ScriptedNode):
    """One that is not in-house. Its heartbeats never tell of a new edition."""

    def __init__(self, aggregator, name, opinions, bundle=None):
        self.key, self.edition, self.looked_up = Key(new_seed()), 1, 0
        super().__init__(aggregator, name, opinions, bundle)

    def refresh(self, opinions):
        self._opinions, self.edition = opinions, self.edition + 1

    def ListTags(self, request):
        tags = self.key.tags(inputs_of(() if request.loose else self._opinions.keys())).tobytes()
        return agent_pb2.ListTagsResponse(edition=self.edition, public_key=self.key.public, tags=tags)

    def SumLabels(self, request):
        self._ids = request.ids
        if not request.briefings[0].HasField("offer"):
            return agent_pb2.SumLabelsResponse()
        return agent_pb2.SumLabelsResponse(
            sums=[{"agent": self.name, "ciphertexts": self.sums_of(request.encrypted[0]), "step": 1}]
        )

    def sums_of(self, labels):
        return labels[:66]

    def LearnFromSums(self, request):
        self._versions.add(request.version)
        return agent_pb2.LearnFromSumsResponse(
            opinions=[{"author": self.name, "values": self._of(self._ids)}]
        )

    def LookUp(self, request):
        self.looked_up += count_ids(request.blinded)
        evaluated = self.key.evaluate(request.blinded) if request.public_key == self.key.public else []
        return agent_pb2.LookUpResponse(edition=self.edition, evaluated=evaluated)


def frame(call, data, times=1, **fields):
    return pb.AttachRequest(parts=[pb.Part(call=call, data=data, **fields)] * times).SerializeToString()
