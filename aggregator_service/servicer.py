"""The aggregator's calls. Each converts its messages and hands over."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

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
from aggregator_service.training_job import TrainingJob
from aggregator_service.walks import Walks
from wocbots.crowd import limits
from wocbots.crowd.answers import Batch, Description, agreed_outcomes, describe
from wocbots.crowd.explanation import explain
from wocbots.crowd.tally import LEVELS, absent_from, joined
from wocbots.errors import InputError, NotFoundError, StateError, UnreachableError
from wocbots.rpc.identity import NAME, Context, Identity, caller_of
from wocbots.rpc.messages import pack, pack_verdicts, to_message, unpack
from wocbots.rpc.server import Service
from wocbots.store import operations
from wocbots.store.outcome_intake import take_outcomes
from wocbots.tables.few_rows import FEW
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import aggregator_pb2_grpc, explanation_pb2

WATCH_SECONDS = 10
ASKERS = ("operator", "client")
ACCESS = {
    "Describe": ASKERS,
    "Predict": ASKERS,
    "PredictBatch": ASKERS,
    "PredictStream": ASKERS,
    "Explain": ASKERS,
    "Status": ASKERS,
    "Correlate": ASKERS,
    "ReportOutcomes": ("operator", "outcomes"),
    "CountTrained": ("operator", "train"),
    "Train": ("operator", "train"),
    "WatchTraining": ("operator", "train"),
    "CancelTraining": ("operator", "train"),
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
        self._job: TrainingJob | None = None
        self._removing = asyncio.Lock()

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        crowd = self._store.crowd
        return to_message(describe(crowd, request.without), pb.DescribeResponse)

    async def Predict(self, request: pb.PredictRequest, context: Context) -> pb.PredictResponse:
        read = partial(from_json, request.rows, without=request.without)
        rounds = await self._decide(read, len(request.rows), request.without, context)
        return pb.PredictResponse(
            verdicts=[verdict for decided in rounds for verdict in _spelled_out(decided)]
        )

    async def PredictBatch(
        self, request: pb.PredictBatchRequest, context: Context
    ) -> pb.PredictBatchResponse:
        if request.agents_digest not in ("", self._store.crowd.agents_digest):
            raise StateError("The crowd's agents have just changed. Ask again.")
        return pb.PredictBatchResponse(verdicts=_packed(await self._decide_packed(request.batch, context)))

    async def PredictStream(
        self, request_iterator: AsyncIterator[pb.PredictStreamRequest], context: Context
    ) -> AsyncIterator[pb.PredictStreamResponse]:
        async for request in request_iterator:
            yield _packed(await self._decide_packed(request.batch, context))

    async def Explain(self, request: pb.ExplainRequest, context: Context) -> pb.ExplainResponse:
        if request.HasField("stored_id"):
            story = await self._store.use(lambda file: operations.replay(file, request.stored_id))
        elif request.batch.rows == 1:
            (decided,) = await self._decide_packed(request.batch, context)
            story = await asyncio.to_thread(explain, decided.crowd, decided.transcript, 0, decided.ids[0])
        else:
            raise InputError("Give a batch of one row, or the id of a stored verdict.")
        return pb.ExplainResponse(explanation=to_message(story, explanation_pb2.Explanation))

    async def Status(self, request: pb.StatusRequest, context: Context) -> pb.StatusResponse:
        training = self._job.steps[-1] if self._job and self._job.is_running else ""
        return to_message(
            replace(await status(self._store, self._registry), training=training), pb.StatusResponse
        )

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
        self._require_no_training()
        job = self._job = TrainingJob(partial(train, request, self._store, self._registry, self._walks))
        seen = 0
        while steps := await job.steps_after(seen):
            seen += len(steps)
            for step in steps:
                yield pb.TrainResponse(job=job.id, doing=step)
        yield pb.TrainResponse(job=job.id, report=to_message(job.report(), pb.TrainingReport))

    async def WatchTraining(
        self, request: pb.WatchTrainingRequest, context: Context
    ) -> pb.WatchTrainingResponse:
        job = self._latest_job(request.job)
        steps = await job.steps_after(
            request.seen, min(WATCH_SECONDS, (context.time_remaining() or 3600) / 2)
        )
        report = None if job.is_running else to_message(job.report(), pb.TrainingReport)
        return pb.WatchTrainingResponse(job=job.id, steps=steps, report=report)

    async def CancelTraining(
        self, request: pb.CancelTrainingRequest, context: Context
    ) -> pb.CancelTrainingResponse:
        await self._latest_job().cancel()
        return pb.CancelTrainingResponse()

    async def Remove(self, request: pb.RemoveRequest, context: Context) -> pb.RemoveResponse:
        self._require_no_training()
        async with self._removing:
            names = await self._store.change(lambda file: operations.remove(file, request.name))
        self._registry.dismiss(names)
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

    async def _decide(
        self, read: Callable[[Description], Batch], rows: int, without: Sequence[str], context: Context
    ) -> list[Decided]:
        with self._coordinator.admitted():
            description = describe(crowd := self._store.crowd, without)
            batch = read(description) if rows <= FEW else await asyncio.to_thread(read, description)
            return await self._coordinator.decide(crowd, batch, context.time_remaining())

    async def _decide_packed(self, batch: pb.Batch, context: Context) -> list[Decided]:
        return await self._decide(partial(from_packed, batch), batch.rows, batch.without, context)

    def _require_no_training(self) -> None:
        if self._removing.locked() or (self._job and self._job.is_running):
            raise StateError(
                "A training is under way. Wait for it to end, or cancel it with `wocbots training --cancel`."
            )

    def _latest_job(self, job_id: str = "") -> TrainingJob:
        if job_id and not (self._job and self._job.id == job_id):
            raise UnreachableError(
                "The aggregator has restarted, or begun another training, since that one. "
                "Unless it had ended, the crowd is as it was; `wocbots status` shows it."
            )
        if self._job is None:
            raise NotFoundError("There has been no training since the aggregator started.")
        return self._job

    def service(self) -> Service:
        add = aggregator_pb2_grpc.add_AggregatorServiceServicer_to_server
        return Service("wocbots.v1.AggregatorService", self, add, ACCESS, self._store.shut_out)


def _packed(rounds: Sequence[Decided]) -> pb.PredictStreamResponse:
    return pack_verdicts(joined([decided.verdicts for decided in rounds]))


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
