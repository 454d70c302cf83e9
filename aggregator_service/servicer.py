"""The aggregator's calls. Each converts its messages and hands over."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np

from aggregator_service.coordinator import Coordinator
from aggregator_service.format_1 import fetch_hearings
from aggregator_service.node_stream import NodeStream
from aggregator_service.registry import NodeRegistry
from aggregator_service.request_batch import Decided
from aggregator_service.requests import from_json, from_packed
from aggregator_service.status import status
from aggregator_service.store_writer import StoreWriter
from aggregator_service.training import train
from aggregator_service.walks import Walks
from wocbots.crowd import limits
from wocbots.crowd.answers import agreed_outcomes, describe
from wocbots.crowd.explanation import explain
from wocbots.crowd.tally import LEVELS, absent_from, joined
from wocbots.errors import InputError, StateError
from wocbots.rpc.identity import NAME, Context, Identity, caller_of
from wocbots.rpc.messages import pack, pack_verdicts, to_message, unpack
from wocbots.rpc.server import Service
from wocbots.store import operations
from wocbots.store.outcome_intake import take_outcomes
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import aggregator_pb2_grpc, explanation_pb2

T = TypeVar("T")

ASKERS = ("operator", "client")
ACCESS = {
    "Describe": ASKERS,
    "Predict": ASKERS,
    "PredictStream": ASKERS,
    "Explain": ASKERS,
    "Status": ASKERS,
    "Correlate": ASKERS,
    "ReportOutcomes": ("operator", "outcomes"),
    "CountTrained": ("operator", "train"),
    "Train": ("operator", "train"),
    "Remove": ("operator",),
    "ShutOut": ("operator",),
    "Attach": ("party", "service"),
    "Join": ("party", "service"),
    "Leave": ("party", "service"),
}


class AggregatorServicer(aggregator_pb2_grpc.AggregatorServiceServicer):
    def __init__(
        self, store: StoreWriter, registry: NodeRegistry, coordinator: Coordinator, walks: Walks, keep: int
    ) -> None:
        self._store = store
        self._registry = registry
        self._coordinator = coordinator
        self._walks = walks
        self._keep = keep
        self._changing: asyncio.Task[Any] | None = None

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        crowd = self._store.crowd
        return to_message(describe(crowd, request.without), pb.DescribeResponse)

    async def Predict(self, request: pb.PredictRequest, context: Context) -> pb.PredictResponse:
        crowd = self._store.crowd
        batch = from_json(request.rows, describe(crowd, request.without), request.without)
        rounds = await self._coordinator.decide(batch, context.time_remaining(), may_share=True)
        return pb.PredictResponse(
            verdicts=[verdict for decided in rounds for verdict in _spelled_out(decided)]
        )

    async def PredictStream(
        self, request_iterator: AsyncIterator[pb.PredictStreamRequest], context: Context
    ) -> AsyncIterator[pb.PredictStreamResponse]:
        async for request in request_iterator:
            rounds = await self._coordinator.decide(
                from_packed(request.batch, self._store.crowd), context.time_remaining()
            )
            yield pack_verdicts(joined([decided.verdicts for decided in rounds]))

    async def Explain(self, request: pb.ExplainRequest, context: Context) -> pb.ExplainResponse:
        if request.HasField("stored_id"):
            story = await self._store.use(lambda file: operations.replay(file, request.stored_id))
        elif request.batch.rows == 1:
            (decided,) = await self._coordinator.decide(
                from_packed(request.batch, self._store.crowd), context.time_remaining()
            )
            story = await asyncio.to_thread(explain, decided.crowd, decided.transcript, 0, decided.ids[0])
        else:
            raise InputError("Give a batch of one row, or the id of a stored verdict.")
        return pb.ExplainResponse(explanation=to_message(story, explanation_pb2.Explanation))

    async def Status(self, request: pb.StatusRequest, context: Context) -> pb.StatusResponse:
        return to_message(await status(self._store, self._registry), pb.StatusResponse)

    async def Correlate(self, request: pb.CorrelateRequest, context: Context) -> pb.CorrelateResponse:
        agents, correlations = await self._store.use(operations.correlate)
        return pb.CorrelateResponse(agents=agents, correlations=pack(correlations))

    async def ReportOutcomes(
        self, request: pb.ReportOutcomesRequest, context: Context
    ) -> pb.ReportOutcomesResponse:
        limits.require_within(
            len(request.ids), limits.ROWS_A_REQUEST, "outcomes in one request", "Send them in parts."
        )
        labels = agreed_outcomes(request.ids, request.positive)
        recurring = request.recurring if request.HasField("recurring") else None
        earlier = self._store.crowd
        receipt = await self._store.change(lambda file: take_outcomes(file, labels, recurring, self._keep))
        self._registry.tell_trust(self._store.crowd, earlier)
        return to_message(receipt, pb.ReportOutcomesResponse)

    async def CountTrained(
        self, request: pb.CountTrainedRequest, context: Context
    ) -> pb.CountTrainedResponse:
        prints = unpack(request.fingerprints, "The fingerprints", len(request.fingerprints) // 8, dtype="<u8")
        return pb.CountTrainedResponse(
            rows=await self._store.use(lambda file: operations.count_trained(file, prints))
        )

    async def Train(self, request: pb.TrainRequest, context: Context) -> AsyncIterator[pb.TrainResponse]:
        news: asyncio.Queue[str] = asyncio.Queue()
        training = self._change_members(
            train(request, self._store, self._registry, self._walks, news.put_nowait)
        )
        training.add_done_callback(lambda _: news.put_nowait(""))
        context.add_done_callback(lambda _: training.cancel())  # type: ignore[arg-type]
        while doing := await news.get():
            yield pb.TrainResponse(doing=doing)
        yield pb.TrainResponse(report=to_message(await training, pb.TrainingReport))

    async def Remove(self, request: pb.RemoveRequest, context: Context) -> pb.RemoveResponse:
        removal = self._change_members(self._store.change(lambda file: operations.remove(file, request.name)))
        self._registry.dismiss(names := await removal)
        return pb.RemoveResponse(agents=names)

    async def ShutOut(self, request: pb.ShutOutRequest, context: Context) -> pb.ShutOutResponse:
        if (caller := caller_of(context)) is None:
            raise StateError("Names come from certificates, and this aggregator runs in plain text.")
        if caller.name == request.name or not NAME.fullmatch(request.name):
            raise InputError(f'"{request.name}" is your own name, or none that a certificate could bear.')
        await self._store.change(lambda file: file.shut_out.put(request.name, not request.lift))
        return pb.ShutOutResponse(names=sorted(self._store.shut_out))

    async def Attach(self, request_iterator: AsyncIterator[pb.AttachRequest], context: Context) -> None:  # type: ignore[override]
        stream = NodeStream()
        await stream.run(context, partial(self._join, caller_of(context), stream))

    async def Join(self, request: pb.JoinRequest, context: Context) -> pb.JoinResponse:
        return await self._join(caller_of(context), None, request)

    async def Leave(self, request: pb.LeaveRequest, context: Context) -> pb.LeaveResponse:
        self._registry.leave(request.node, caller_of(context))
        return pb.LeaveResponse()

    async def _join(
        self, caller: Identity | None, stream: NodeStream | None, request: pb.JoinRequest
    ) -> pb.JoinResponse:
        crowd = self._store.latest
        node = await self._registry.join(request, caller, crowd, stream)
        if crowd and not node.lost:
            await fetch_hearings(node, self._store)
        versions = {
            each.name: each.version for each in (crowd.agents if crowd else ()) if each.name in node.agents
        }
        return pb.JoinResponse(
            versions=versions, trouble=node.lost and f"The aggregator says of this node: {node.lost}."
        )

    def _change_members(self, change: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start a change to the crowd's members, unless one is under way."""
        if self._changing and not self._changing.done():
            change.close()
            raise StateError("A training is under way. Wait for it to end.")
        self._changing = asyncio.create_task(change)
        return self._changing

    def service(self) -> Service:
        add = aggregator_pb2_grpc.add_AggregatorServiceServicer_to_server
        return Service("wocbots.v1.AggregatorService", self, add, ACCESS, self._store.shut_out)


def _spelled_out(decided: Decided) -> Iterator[pb.Verdict]:
    crowd, verdicts = decided.crowd, decided.verdicts
    for row, (row_id, probability) in enumerate(zip(decided.ids, verdicts.probability.tolist(), strict=True)):
        yield pb.Verdict(
            id=row_id,
            prediction=crowd.prediction(probability),
            probability=None if np.isnan(probability) else probability,
            confidence=LEVELS[verdicts.level[row]],
            absent=absent_from(crowd, decided.transcript, row) if verdicts.absent.codes[row] >= 0 else None,
        )
