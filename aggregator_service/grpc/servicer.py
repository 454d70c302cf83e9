"""The aggregator's gRPC calls. Each converts its messages and passes the work to the `Aggregator`."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from time import monotonic

from aggregator_service.grpc.node_stream import NodeOnStream, NodeStream
from aggregator_service.shielding import shielded
from wocbots.aggregator.aggregator import Aggregator
from wocbots.aggregator.disclosure import ACCESS
from wocbots.aggregator.predict.coordinator import DeferredError
from wocbots.aggregator.predict.request_batch import Decided
from wocbots.aggregator.predict.requests import Request
from wocbots.aggregator.predict.verdicts import notes_in, verdicts_in
from wocbots.client.records import read_as_of, read_outcomes
from wocbots.crowd import limits
from wocbots.crowd.answers import Batch, DecisionSearch, OutcomeReport, agreed_outcomes
from wocbots.crowd.tally import joined
from wocbots.data.columns.column import Labels
from wocbots.data.ids.canonical import read_id
from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.messages.fields import (
    from_message,
    pack,
    pack_decisions,
    pack_verdicts,
    to_message,
    unpack,
    unpack_batch,
    unpack_record,
    with_terms,
)
from wocbots.rpc.messages.train_requests import unpack_plan
from wocbots.rpc.nodes.heartbeats import unpack_heartbeat
from wocbots.rpc.nodes.node import NodeAtPort
from wocbots.rpc.security.identity import Context, caller_of
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.server import Service
from wocbots.store.crowd.shut_out import names_among, serials_among
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import aggregator_pb2_grpc, explanation_pb2, monitor_pb2, records_pb2

WATCH_SECONDS = 10
DRAIN_SECONDS = 10  # for which calls may go on once the aggregator is told to stop
# Of one connection, past `--most-requests`. All callers' calls are read in order, so a flood may queue only so many.
SPARE_CALLS = 8


class AggregatorServicer:
    def __init__(self, aggregator: Aggregator, bundle: Bundle | None = None) -> None:
        self._aggregator, self._about = aggregator, aggregator.about
        self._bundle = bundle  # with which a node's port is dialled

    def service(self) -> Service:
        add = aggregator_pb2_grpc.add_AggregatorServiceServicer_to_server
        shut_out, calls = self._aggregator.store.shut_out, self._aggregator.requests.most + SPARE_CALLS
        return Service("wocbots.v1.AggregatorService", self, add, ACCESS, shut_out, DRAIN_SECONDS, calls)

    async def Attach(self, request_iterator: AsyncIterator[pb.AttachRequest], context: Context) -> None:
        calls, caller = NodeOnStream(stream := NodeStream()), caller_of(context)

        async def join(request: pb.JoinRequest) -> pb.JoinResponse:
            heartbeat = unpack_heartbeat(request, stream.agents)
            stream.agents = heartbeat.agents
            stream.allow_for(agent for crowd in self._aggregator.store.all_live for agent in crowd.agents)
            return pb.JoinResponse(**vars(await self._aggregator.nodes.join(heartbeat, caller, calls)))

        await stream.run(context, join)

    async def Join(self, request: pb.JoinRequest, context: Context) -> pb.JoinResponse:
        """Take the heartbeat of a node with a port, or the renewed certificate of a node on a stream."""
        nodes, caller = self._aggregator.nodes, caller_of(context)
        if node := nodes.registry.renew(request.node, caller):
            heartbeat = unpack_heartbeat(request, node.agents)
            return pb.JoinResponse(**vars(await nodes.join(heartbeat, caller, node.calls)))
        heartbeat = unpack_heartbeat(request)
        channel = open_aio_channel(
            Address.parse(request.address), self._bundle, caller.host if caller else ""
        )
        try:
            reply = await nodes.join(heartbeat, caller, NodeAtPort(channel, heartbeat.address))
        finally:
            if not nodes.registry.renew(request.node, caller):  # it was not admitted
                await channel.close(None)
        return pb.JoinResponse(**vars(reply))

    async def Leave(self, request: pb.LeaveRequest, context: Context) -> pb.LeaveResponse:
        self._aggregator.nodes.registry.leave(request.node, caller_of(context))
        return pb.LeaveResponse()

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        description = await self._about(request.question).describe(
            request.without, request.release, caller_of(context)
        )
        return to_message(description, pb.DescribeResponse)

    async def Predict(self, request: pb.PredictRequest, context: Context) -> pb.PredictResponse:
        batch = with_terms(Batch(len(request.rows)), request)
        asked = Request(batch, map(unpack_record, request.rows), deadline=_deadline(context))
        rounds = await self._about(request.question).predict(asked, caller := caller_of(context))
        return await self._aggregator.compute(partial(_spelled, rounds, batch.threshold), batch.rows, caller)

    async def PredictBatch(
        self, request: pb.PredictBatchRequest, context: Context
    ) -> pb.PredictBatchResponse:
        asked = replace(
            _request(request.batch, context),
            may_defer=request.may_defer,
            agents_digest=request.agents_digest,
            labels=from_message(request.labels, Labels) if request.HasField("labels") else None,
        )
        try:
            rounds = await self._about(request.question).predict(asked, caller_of(context))
        except DeferredError as deferred:
            return pb.PredictBatchResponse(ids_to_match=deferred.ids_left)
        return pb.PredictBatchResponse(verdicts=_packed(rounds))

    async def PredictStream(
        self, request_iterator: AsyncIterator[pb.PredictStreamRequest], context: Context
    ) -> AsyncIterator[pb.PredictStreamResponse]:
        async for request in request_iterator:
            asked = _request(request.batch, context)
            yield _packed(await self._about(request.question).predict(asked, caller_of(context)))

    async def Explain(self, request: pb.ExplainRequest, context: Context) -> pb.ExplainResponse:
        if request.HasField("stored_id") or request.HasField("decision"):
            subject = request.stored_id if request.HasField("stored_id") else request.decision
            story = await self._about(request.question).replay(subject, caller_of(context))
        else:
            asked = _request(request.batch, context) if request.batch.rows else Request(Batch())
            story = await self._about(request.question).explain(asked, caller_of(context))
        return pb.ExplainResponse(explanation=to_message(story, explanation_pb2.Explanation))

    async def ListDecisions(
        self, request: records_pb2.ListDecisionsRequest, context: Context
    ) -> records_pb2.ListDecisionsResponse:
        found = await self._about(request.question).decisions(
            from_message(request, DecisionSearch), caller_of(context)
        )
        return await self._aggregator.compute(partial(pack_decisions, found), len(found), caller_of(context))

    async def CountDecisions(
        self, request: records_pb2.CountDecisionsRequest, context: Context
    ) -> records_pb2.CountDecisionsResponse:
        search = DecisionSearch(0, request.row, request.since, request.until)
        count = await self._about(request.question).count_decisions(search, caller_of(context))
        return records_pb2.CountDecisionsResponse(decisions=count)

    async def Monitor(
        self, request: monitor_pb2.MonitorRequest, context: Context
    ) -> monitor_pb2.MonitorResponse:
        report = await self._about(request.question).monitor(request.since, request.until, caller_of(context))
        return to_message(report, monitor_pb2.MonitorResponse)

    async def ListReleases(
        self, request: records_pb2.ListReleasesRequest, context: Context
    ) -> records_pb2.ListReleasesResponse:
        found = await self._about(request.question).releases(request.after, caller_of(context))
        return await asyncio.to_thread(to_message, {"releases": found}, records_pb2.ListReleasesResponse)

    async def Status(self, request: pb.StatusRequest, context: Context) -> pb.StatusResponse:
        status = await self._about(request.question).status(request.release, caller_of(context))
        return to_message(status, pb.StatusResponse)

    async def Correlate(self, request: pb.CorrelateRequest, context: Context) -> pb.CorrelateResponse:
        agents, correlations = await self._about(request.question).correlations(
            request.release, caller_of(context)
        )
        return pb.CorrelateResponse(agents=agents, correlations=pack(correlations))

    async def ShowEffects(self, request: pb.ShowEffectsRequest, context: Context) -> pb.ShowEffectsResponse:
        found = await self._about(request.question).effects(request.release, caller_of(context))
        return to_message(found, pb.ShowEffectsResponse)

    async def CountTrained(
        self, request: pb.CountTrainedRequest, context: Context
    ) -> pb.CountTrainedResponse:
        prints = unpack(request.fingerprints, "The fingerprints", dtype="<u8")
        rows = await self._about(request.question).count_trained(prints, request.release, caller_of(context))
        return pb.CountTrainedResponse(rows=rows)

    async def ReportOutcomes(
        self, request: pb.ReportOutcomesRequest, context: Context
    ) -> pb.ReportOutcomesResponse:
        _require_few(request.labels or request.positive, "outcomes")
        asked, caller = self._about(request.question), caller_of(context)
        report = await asyncio.to_thread(
            unpack_outcomes, request, (await asked.describe(caller=caller)).labels
        )
        receipt = await shielded(asked.report_outcomes(report, caller))
        return to_message(receipt, pb.ReportOutcomesResponse)

    async def DescribeTraining(
        self, request: pb.DescribeTrainingRequest, context: Context
    ) -> pb.DescribeTrainingResponse:
        columns = await self._aggregator.trainings.describe(
            request.question, request.target, caller_of(context)
        )
        return to_message(columns, pb.DescribeTrainingResponse)

    async def Train(self, request: pb.TrainRequest, context: Context) -> AsyncIterator[pb.TrainResponse]:
        plan = await asyncio.to_thread(unpack_plan, request)
        async for job, news in self._aggregator.trainings.start(plan, caller_of(context)):
            if isinstance(news, str):
                yield pb.TrainResponse(job=job, doing=news)
            else:
                yield pb.TrainResponse(job=job, report=to_message(news, pb.TrainingReport))

    async def WatchTraining(
        self, request: pb.WatchTrainingRequest, context: Context
    ) -> pb.WatchTrainingResponse:
        seconds = min(WATCH_SECONDS, (context.time_remaining() or 3600) / 2)
        job, steps, report = await self._aggregator.trainings.watch(
            request.job, request.seen, seconds, caller_of(context)
        )
        return pb.WatchTrainingResponse(
            job=job, steps=steps, report=to_message(report, pb.TrainingReport) if report else None
        )

    async def CancelTraining(
        self, request: pb.CancelTrainingRequest, context: Context
    ) -> pb.CancelTrainingResponse:
        await self._aggregator.trainings.cancel(caller_of(context))
        return pb.CancelTrainingResponse()

    async def Remove(self, request: pb.RemoveRequest, context: Context) -> pb.RemoveResponse:
        removal = await shielded(self._about(request.question).remove(request.name, caller_of(context)))
        return to_message(removal, pb.RemoveResponse)

    async def Standing(self, request: pb.StandingRequest, context: Context) -> pb.StandingResponse:
        return to_message(await self._aggregator.standing(caller_of(context)), pb.StandingResponse)

    async def Resign(self, request: pb.ResignRequest, context: Context) -> pb.ResignResponse:
        return pb.ResignResponse(live=await shielded(self._aggregator.resign(caller_of(context))))

    async def Promote(
        self, request: records_pb2.PromoteRequest, context: Context
    ) -> records_pb2.PromoteResponse:
        previous = await shielded(self._about(request.question).promote(request.release, caller_of(context)))
        return records_pb2.PromoteResponse(previous=previous)

    async def Forget(
        self, request: records_pb2.ForgetRequest, context: Context
    ) -> records_pb2.ForgetResponse:
        _require_few(request.ids, "ids")
        names = {column: each.cells[:] for column, each in request.names.items()}
        forgotten = await shielded(self._aggregator.forget(request.ids, caller_of(context), names))
        return to_message(forgotten, records_pb2.ForgetResponse)

    async def ListErasures(
        self, request: records_pb2.ListErasuresRequest, context: Context
    ) -> records_pb2.ListErasuresResponse:
        found = await self._aggregator.erasures(request.row, request.after, caller_of(context))
        return await asyncio.to_thread(to_message, {"receipts": found}, records_pb2.ListErasuresResponse)

    async def Prune(self, request: records_pb2.PruneRequest, context: Context) -> records_pb2.PruneResponse:
        count = await shielded(self._aggregator.prune(request.keep, caller_of(context)))
        return records_pb2.PruneResponse(versions=count)

    async def Backup(
        self, request: records_pb2.BackupRequest, context: Context
    ) -> AsyncIterator[records_pb2.BackupResponse]:
        async for chunk in self._aggregator.backup(caller_of(context)):
            yield records_pb2.BackupResponse(data=chunk)

    async def ShutOut(self, request: pb.ShutOutRequest, context: Context) -> pb.ShutOutResponse:
        entries = await self._aggregator.shut_out(
            request.name, request.serial, request.lift, caller_of(context)
        )
        return pb.ShutOutResponse(names=names_among(entries), serials=serials_among(entries))


def _request(batch: pb.Batch, context: Context) -> Request:
    return Request(unpack_batch(batch), deadline=_deadline(context))


def _deadline(context: Context) -> float:
    return monotonic() + (context.time_remaining() or inf)


def unpack_outcomes(request: pb.ReportOutcomesRequest, labels: Labels) -> OutcomeReport:
    if request.positive and (request.labels or not labels.positive):
        raise InputError(
            "Give the outcomes in `labels` alone. `positive` can take their place only for yes or no."
        )
    cells = [*request.labels, *map(labels.spelled, request.positive)]
    return agreed_outcomes(
        list(map(read_id, request.ids)),
        read_outcomes(labels, cells, request.exposures, "labels[{}]"),
        request.decisions,
        request.recurring if request.HasField("recurring") else None,
        list(map(read_as_of, request.as_of)),
    )


def _require_few(items: Sequence[object], noun: str) -> None:
    limits.require_within(len(items), limits.ROWS_A_REQUEST, f"{noun} in one request", "Send them in parts.")


def _spelled(rounds: Sequence[Decided], threshold: float | None) -> pb.PredictResponse:
    response = pb.PredictResponse(notes=notes_in(rounds))
    for verdict in verdicts_in(rounds, threshold):
        response.verdicts.add(**vars(verdict))
    return response


def _packed(rounds: Sequence[Decided]) -> pb.PredictStreamResponse:
    verdicts, crowd = joined([each.verdicts for each in rounds]), rounds[0].crowd
    threshold = crowd.target.stated_threshold(crowd.threshold) or 0
    return pack_verdicts(verdicts, rounds[0].first_decision, crowd.version, threshold)
