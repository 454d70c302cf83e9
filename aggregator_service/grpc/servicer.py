"""The aggregator's calls. Each converts its messages and passes the work on."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import isnan

from aggregator_service.grpc.node_stream import NodeStream
from aggregator_service.grpc.requests import read_request, require_as_described
from wocbots.access import EXPLAIN, NAME, REVOKED, Identity, read_serial
from wocbots.aggregator.disclosure import (
    report_for,
    require_live,
    require_whole_crowd,
    status_for,
    verdicts_for,
)
from wocbots.aggregator.nodes.format_1 import fetch_hearings
from wocbots.aggregator.nodes.id_matching import IdMatcher
from wocbots.aggregator.nodes.refusals import store_refusals
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.nodes.walks import Walks
from wocbots.aggregator.predict.coordinator import Coordinator, DeferredError
from wocbots.aggregator.predict.request_batch import Decided
from wocbots.aggregator.records.changes import Changes
from wocbots.aggregator.records.upkeep import Upkeep
from wocbots.aggregator.status import status
from wocbots.aggregator.train.job import TrainingJob
from wocbots.aggregator.train.training import train
from wocbots.crowd import answers, limits
from wocbots.crowd.answers import Batch, DecisionSearch, agreed_outcomes, describe
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.explain.explanation import explain
from wocbots.crowd.explain.reasons import reasons_of
from wocbots.crowd.tally import LEVELS, absent_from, joined
from wocbots.data.ids.canonical import read_id, read_named_ids
from wocbots.errors import DeniedError, InputError, NotFoundError, StateError, UnreachableError
from wocbots.rpc.messages.fields import from_message, pack, pack_verdicts, to_message, unpack
from wocbots.rpc.security.identity import Context, caller_of
from wocbots.rpc.server import Service
from wocbots.store.crowd.shut_out import names_among, serials_among
from wocbots.store.operations import queries
from wocbots.store.store import Store
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import aggregator_pb2_grpc, explanation_pb2, records_pb2

WATCH_SECONDS = 10
ASKERS = ("operator", "client")
ACCESS = {
    "Describe": ASKERS,
    "Predict": ASKERS,
    "PredictBatch": ASKERS,
    "PredictStream": ASKERS,
    "Explain": ("operator", EXPLAIN),
    "Status": ASKERS,
    "Correlate": ("operator", EXPLAIN),
    "ReportOutcomes": ("operator", "outcomes"),
    "CountTrained": ("operator", "train"),
    "Train": ("operator", "train"),
    "WatchTraining": ("operator", "train"),
    "CancelTraining": ("operator", "train"),
    "ListDecisions": ("operator",),
    "CountDecisions": ("operator",),
    "ListReleases": ("operator", "train"),
    "Promote": ("operator",),
    "Forget": ("operator",),
    "Backup": ("operator",),
    "Remove": ("operator",),
    "ShutOut": ("operator",),
    "Attach": ("party", "service"),
    "Join": ("party", "service"),
    "Leave": ("party", "service"),
}


class AggregatorServicer(aggregator_pb2_grpc.AggregatorServiceServicer):
    def __init__(
        self,
        store: Store,
        registry: NodeRegistry,
        coordinator: Coordinator,
        changes: Changes,
        walks: Walks,
        matcher: IdMatcher,
    ) -> None:
        self._store = store
        self._registry = registry
        self._coordinator = coordinator
        self._changes = changes
        self._matcher = matcher
        self._train = partial(train, store, registry, walks, matcher, changes)
        self._upkeep = Upkeep(store, changes.turn)
        self._job: TrainingJob | None = None

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        require_whole_crowd(caller_of(context), request.without)
        return to_message(
            describe(await self._store.release(request.release), request.without), pb.DescribeResponse
        )

    async def Predict(self, request: pb.PredictRequest, context: Context) -> pb.PredictResponse:
        batch, rounds = await self._decide(request, context)
        return pb.PredictResponse(
            verdicts=[each for decided in rounds for each in _spelled_out(decided, batch.threshold)],
            notes={subject: note for decided in rounds for subject, note in decided.verdicts.notes.items()},
        )

    async def PredictBatch(
        self, request: pb.PredictBatchRequest, context: Context
    ) -> pb.PredictBatchResponse:
        check = partial(require_as_described, request)
        try:
            _, rounds = await self._decide(request.batch, context, check, request.may_defer)
        except DeferredError as deferred:
            return pb.PredictBatchResponse(ids_to_match=deferred.ids_left)
        return pb.PredictBatchResponse(verdicts=_packed(rounds))

    async def PredictStream(
        self, request_iterator: AsyncIterator[pb.PredictStreamRequest], context: Context
    ) -> AsyncIterator[pb.PredictStreamResponse]:
        async for request in request_iterator:
            yield _packed((await self._decide(request.batch, context))[1])

    async def Explain(self, request: pb.ExplainRequest, context: Context) -> pb.ExplainResponse:
        if request.HasField("stored_id"):
            story = await self._store.read(partial(queries.replay_latest, row_id=read_id(request.stored_id)))
            if _is_anothers(story.caller, context):
                story = replace(story, caller="")
        elif request.HasField("decision"):
            story = await self._store.read(partial(queries.replay, number=request.decision))
            if _is_anothers(story.caller, context):
                raise DeniedError("Only an operator may look up by number a decision that another asked for.")
        elif request.batch.rows == 1:
            request.batch.what_if = True
            batch, (each,) = await self._decide(request.batch, context)
            story = await asyncio.to_thread(
                explain, each.crowd, each.transcript, 0, each.ids[0], batch.threshold, batch.reasons
            )
        else:
            raise InputError("Give a batch of one row, a decision's number, or the id of a stored verdict.")
        return pb.ExplainResponse(explanation=to_message(story, explanation_pb2.Explanation))

    async def ListDecisions(
        self, request: records_pb2.ListDecisionsRequest, context: Context
    ) -> records_pb2.ListDecisionsResponse:
        if not 1 <= request.most <= limits.PAGE:
            raise InputError(f"Ask for 1 to {limits.PAGE:,} decisions at a time.")
        found = await self._store.read(
            partial(queries.find_decisions, search=from_message(request, DecisionSearch))
        )
        return await asyncio.to_thread(to_message, {"decisions": found}, records_pb2.ListDecisionsResponse)

    async def CountDecisions(
        self, request: records_pb2.CountDecisionsRequest, context: Context
    ) -> records_pb2.CountDecisionsResponse:
        search = DecisionSearch(0, request.row, request.since, request.until)
        count = await self._store.read(partial(queries.count_decisions, search=search))
        return records_pb2.CountDecisionsResponse(decisions=count)

    async def ListReleases(
        self, request: records_pb2.ListReleasesRequest, context: Context
    ) -> records_pb2.ListReleasesResponse:
        found = await self._store.read(lambda file: file.releases.listed(request.after, limits.PAGE))
        return await asyncio.to_thread(to_message, {"releases": found}, records_pb2.ListReleasesResponse)

    async def Status(self, request: pb.StatusRequest, context: Context) -> pb.StatusResponse:
        return to_message(await self.status(request.release, caller_of(context)), pb.StatusResponse)

    async def status(self, release: int = 0, caller: Identity | None = None) -> answers.Status:
        training = self._job.doing if self._job else ""
        now = await status(self._store, self._registry, release)
        if self._changes.held:
            now = replace(now, notes=(*now.notes, self._changes.held))
        now = replace(now, training=training, certificates=self._registry.certificates_for(caller))
        return status_for(caller, now)

    async def Correlate(self, request: pb.CorrelateRequest, context: Context) -> pb.CorrelateResponse:
        agents, correlations = await self._store.read(partial(queries.correlate, release=request.release))
        return pb.CorrelateResponse(agents=agents, correlations=pack(correlations))

    async def ReportOutcomes(
        self, request: pb.ReportOutcomesRequest, context: Context
    ) -> pb.ReportOutcomesResponse:
        limits.require_within(
            len(request.positive), limits.ROWS_A_REQUEST, "outcomes in one request", "Send them in parts."
        )
        recurring = request.recurring if request.HasField("recurring") else None
        report = agreed_outcomes(
            list(map(read_id, request.ids)), request.positive, request.decisions, recurring
        )
        receipt = await asyncio.shield(self._changes.take_outcomes(report, _name_of(context)))
        return to_message(receipt, pb.ReportOutcomesResponse)

    async def CountTrained(
        self, request: pb.CountTrainedRequest, context: Context
    ) -> pb.CountTrainedResponse:
        prints = unpack(request.fingerprints, "The fingerprints", len(request.fingerprints) // 8, dtype="<u8")
        return pb.CountTrainedResponse(
            rows=await self._store.read(lambda file: queries.count_trained(file, prints, request.release))
        )

    async def Train(self, request: pb.TrainRequest, context: Context) -> AsyncIterator[pb.TrainResponse]:
        self._require_no_training()
        earlier = self._job
        job = self._job = TrainingJob(partial(self._train, request, _name_of(context)))
        seen = 0
        while steps := await job.steps_after(seen):
            seen += len(steps)
            for step in steps:
                yield pb.TrainResponse(job=job.id, doing=step)
        if not job.steps and self._job is job:  # it was refused, so the last report can still be fetched
            self._job = earlier
        yield pb.TrainResponse(job=job.id, report=_report_of(job, context))

    async def WatchTraining(
        self, request: pb.WatchTrainingRequest, context: Context
    ) -> pb.WatchTrainingResponse:
        job = self._latest_job(request.job)
        steps = await job.steps_after(
            request.seen, min(WATCH_SECONDS, (context.time_remaining() or 3600) / 2)
        )
        report = None if job.is_running else _report_of(job, context)
        return pb.WatchTrainingResponse(job=job.id, steps=steps, report=report)

    async def CancelTraining(
        self, request: pb.CancelTrainingRequest, context: Context
    ) -> pb.CancelTrainingResponse:
        await self._latest_job().cancel()
        return pb.CancelTrainingResponse()

    async def Remove(self, request: pb.RemoveRequest, context: Context) -> pb.RemoveResponse:
        self._require_no_training()
        removal = await asyncio.shield(self._changes.remove(request.name, _name_of(context)))
        return to_message(removal, pb.RemoveResponse)

    async def Promote(
        self, request: records_pb2.PromoteRequest, context: Context
    ) -> records_pb2.PromoteResponse:
        previous = await asyncio.shield(self._changes.promote(request.release, _name_of(context)))
        return records_pb2.PromoteResponse(previous=previous)

    async def Forget(
        self, request: records_pb2.ForgetRequest, context: Context
    ) -> records_pb2.ForgetResponse:
        limits.require_within(
            len(request.ids), limits.ROWS_A_REQUEST, "ids in one request", "Send them in parts."
        )
        self._require_no_training()  # which would store the ids that it began with
        self._matcher.clear()
        forgotten = await asyncio.shield(self._upkeep.forget(read_named_ids(request.ids), _name_of(context)))
        return to_message(forgotten, records_pb2.ForgetResponse)

    async def Backup(
        self, request: records_pb2.BackupRequest, context: Context
    ) -> AsyncIterator[records_pb2.BackupResponse]:
        async for chunk in self._upkeep.backup(_name_of(context)):
            yield records_pb2.BackupResponse(data=chunk)

    async def ShutOut(self, request: pb.ShutOutRequest, context: Context) -> pb.ShutOutResponse:
        if (caller := caller_of(context)) is None:
            raise StateError("Names come from certificates, and this aggregator runs in plain text.")
        entry = _entry_of(request, caller)
        await self._store.write(lambda file: file.shut_out.put(entry, not request.lift), changes_crowd=True)
        entries = self._store.shut_out
        return pb.ShutOutResponse(names=names_among(entries), serials=serials_among(entries))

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
        crowd = self._store.live
        node = await self._registry.join(request, caller, crowd, stream)
        await store_refusals(node, self._store)
        if crowd and not node.lost:
            await fetch_hearings(node, self._store)
        versions = {
            each.name: each.version for each in (crowd.agents if crowd else ()) if each.name in node.agents
        }
        return pb.JoinResponse(
            versions=versions,
            trouble=node.lost and f"The aggregator says of this node: {node.lost}.",
            unknown_refused=self._registry.unknown_refused(node, crowd),
        )

    async def _decide(
        self,
        request: pb.PredictRequest | pb.Batch,
        context: Context,
        check: Callable[[Crowd], None] = lambda crowd: None,
        may_defer: bool = False,
    ) -> tuple[Batch, list[Decided]]:
        caller = caller_of(context)
        require_whole_crowd(caller, request.without)
        require_live(caller, request.release, self._store.live)
        with self._coordinator.admitted():
            check(crowd := await self._store.release(request.release))
            batch = await read_request(request, describe(crowd, request.without))
            if may_defer:
                await self._coordinator.match_ahead(crowd, batch, context.time_remaining())
            rounds = await self._coordinator.decide(crowd, batch, caller, context.time_remaining())
        return batch, [
            replace(each, verdicts=verdicts_for(caller, each.verdicts, each.crowd)) for each in rounds
        ]

    def _require_no_training(self) -> None:
        if self._job and self._job.is_running:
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


def _name_of(context: Context) -> str:
    return caller.name if (caller := caller_of(context)) else ""


def _report_of(job: TrainingJob, context: Context) -> pb.TrainingReport:
    return to_message(report_for(caller_of(context), job.report()), pb.TrainingReport)


def _entry_of(request: pb.ShutOutRequest, caller: Identity) -> str:
    if request.serial and request.name:
        raise InputError("Give a name or a serial number, and not both.")
    if request.serial:
        if (serial := read_serial(request.serial)) == caller.serial:
            raise InputError("That is the certificate that you are calling with. Revoke it with another.")
        return REVOKED + serial
    if caller.name == request.name or not NAME.fullmatch(request.name):
        raise InputError(f'"{request.name}" is your own name, or none that a certificate could bear.')
    return request.name


def _is_anothers(asker: str, context: Context) -> bool:
    """Whether a decision is not the caller's own business, as every one is an operator's."""
    return (caller := caller_of(context)) is not None and caller.role != "operator" and caller.name != asker


def _packed(rounds: Sequence[Decided]) -> pb.PredictStreamResponse:
    verdicts, crowd = joined([each.verdicts for each in rounds]), rounds[0].crowd
    return pack_verdicts(verdicts, rounds[0].first_decision, crowd.version, crowd.threshold)


def _spelled_out(decided: Decided, threshold: float | None) -> Iterator[pb.Verdict]:
    crowd, verdicts = decided.crowd, decided.verdicts
    levels = verdicts.levels_at(threshold or crowd.threshold)
    for row, (row_id, probability) in enumerate(zip(decided.ids, verdicts.probability.tolist(), strict=True)):
        yield pb.Verdict(
            id=row_id,
            prediction=crowd.prediction(probability, threshold),
            probability=None if isnan(probability) else probability,
            confidence=LEVELS[levels[row]],
            absent=absent_from(crowd, decided.transcript, row) if verdicts.absent.codes[row] >= 0 else None,
            decision=decided.first_decision and decided.first_decision + row,
            release=crowd.version,
            reasons=reasons_of(verdicts.reasons, row),
        )
