"""The Python client of an aggregator."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from time import sleep
from typing import Any, TypeVar, Unpack
from uuid import uuid4

import grpc
import pandas as pd

from wocbots.access import AGGREGATOR, read_serial
from wocbots.client.base import CrowdSource
from wocbots.client.connection import ClientConnection, as_one
from wocbots.client.exchange import Exchange
from wocbots.client.frames import Keywords, Options
from wocbots.client.training import TrainKeywords, TrainOptions
from wocbots.crowd import limits
from wocbots.crowd.answers import (
    Batch,
    Decision,
    DecisionSearch,
    Description,
    ErasureReceipt,
    Forgotten,
    OutcomeReport,
    PartyStanding,
    Receipt,
    Release,
    Removal,
    Status,
    TrainingColumns,
    TrainingReport,
)
from wocbots.crowd.explain.effects import EffectsReport
from wocbots.crowd.explain.explanation import Explanation
from wocbots.crowd.tally import Verdicts
from wocbots.data.arrays import Floats, Ints
from wocbots.data.headers import find_column
from wocbots.data.labels.rows import LabelledRows
from wocbots.data.labels.typed import text_headers
from wocbots.errors import DeniedError, InputError, StateError
from wocbots.monitoring.report import MonitorReport
from wocbots.rpc.channels import FAILOVER_OPTIONS, open_channel
from wocbots.rpc.messages.fields import from_message, pack, pack_batch, to_message, unpack, unpack_decision
from wocbots.rpc.messages.train_requests import pack_plan
from wocbots.store.sqlite_access.backups import new_backup
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import aggregator_pb2_grpc, monitor_pb2, records_pb2

T = TypeVar("T")


class Client(CrowdSource):
    """A crowd behind an aggregator, at `HOST:PORT` or `grpc://HOST:PORT`.

    If several aggregators serve the crowd, give a list of their addresses, or one DNS name that has them all. Calls
    are spread over them. A call whose aggregator fails goes to another, and its decisions are stored only once.

    `certs` is the folder of a bundle, for mutual TLS. `timeout` is the seconds to allow each call or
    batch. An aggregator that has answered once and then goes away is waited for that long. `progress` is told how
    far a prediction is with matching thousands of new ids. `question` is the one that this client trains and
    asks, if it is not the crowd's first.
    """

    def __init__(
        self,
        address: str | Sequence[str],
        *,
        certs: str | PathLike[str] | None = None,
        timeout: float = 60,
        question: str | None = None,
        progress: Callable[[str], None] = lambda doing: None,
    ) -> None:
        self._progress = progress
        self.connection = ClientConnection(address, certs, timeout, question)
        self._channels = [
            open_channel(each, self.connection.bundle, AGGREGATOR.host, FAILOVER_OPTIONS)
            for each in self.connection.addresses
        ]
        self._stub = aggregator_pb2_grpc.AggregatorServiceStub(as_one(self._channels))

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def predict(self, frame: pd.DataFrame, **keywords: Unpack[Keywords]) -> pd.DataFrame:
        options = Options(**keywords)
        if known := self.connection.descriptions.get(options.subject):
            try:
                return self._predict(frame, known, options)
            except (InputError, StateError):  # perhaps only because the crowd has other agents now
                if self.describe(*options.subject) == known:
                    raise
        return self._predict(frame, self.describe(*options.subject), options)

    def describe(self, without: Sequence[str] = (), release: int = 0) -> Description:
        response = self._call(self._stub.Describe, pb.DescribeRequest(without=without, release=release))
        if self.connection.question and not response.question:  # it would answer its one question in silence
            raise StateError(
                "This aggregator is of an earlier release, which has one question only. Upgrade it."
            )
        description = from_message(response, Description)
        self.connection.descriptions[tuple(without), release] = description
        return description

    def effects(self, release: int = 0) -> EffectsReport:
        response = self._call(self._stub.ShowEffects, pb.ShowEffectsRequest(release=release))
        return from_message(response, EffectsReport)

    def releases(self) -> list[Release]:
        found: list[Release] = []
        request = records_pb2.ListReleasesRequest()
        while page := self._call(self._stub.ListReleases, request).releases:
            found += (from_message(each, Release) for each in page)
            request.after = found[-1].release
        return found

    def status(self, release: int = 0) -> Status:
        return from_message(self._call(self._stub.Status, pb.StatusRequest(release=release)), Status)

    def remove(self, name: str) -> Removal:
        return from_message(self._call(self._stub.Remove, pb.RemoveRequest(name=name)), Removal)

    def standing(self) -> PartyStanding:
        """Return how a party's own agents stand, and what the party is worth. It needs that party's certificate."""
        return from_message(self._call(self._stub.Standing, pb.StandingRequest()), PartyStanding)

    def leave(self) -> bool:
        """Take the party whose certificate this is out of the crowd. False means that approval is awaited."""
        return self._call(self._stub.Resign, pb.ResignRequest()).live

    def shut_out(self, name: str, *, lift: bool = False) -> list[str]:
        """Refuse every call from the certificates of this name, or `lift` that. Return all who are refused."""
        return list(self._call(self._stub.ShutOut, pb.ShutOutRequest(name=name, lift=lift)).names)

    def revoke(self, serial: str, *, lift: bool = False) -> list[str]:
        """Refuse every call from one certificate, or `lift` that. Return the serial numbers that are refused."""
        request = pb.ShutOutRequest(serial=read_serial(serial), lift=lift)
        return list(self._call(self._stub.ShutOut, request).serials)

    def train(
        self,
        frame: pd.DataFrame,
        *,
        target: str,
        id_column: str,
        positive: str | None = None,
        progress: Callable[[str], None] = lambda doing: None,
        **keywords: Unpack[TrainKeywords],
    ) -> TrainingReport:
        """Train the parties' agents that have joined and are not trained yet, or else `everyone`.

        `TrainKeywords` lists the other options. The live release's words, threshold, `group`, `time`, `weight` and
        `own` are kept unless others are given. By default `epsilon` is 4, or the live release's if that is less.
        """
        options, target = TrainOptions(**keywords), find_column(text_headers(frame), target)
        described = self._call(self._stub.DescribeTraining, pb.DescribeTrainingRequest(target=target))
        live = from_message(described, TrainingColumns)
        plan, notes = options.plan(options.rows(frame, target, positive, id_column, live), live)
        job = self._call(partial(_job_of, self._stub.Train), pack_plan(replace(plan, job=uuid4().hex[:12])))
        report = self.watch_training(progress=progress, job=job)
        return replace(report, notes=(*report.notes, *notes))

    def watch_training(
        self, *, progress: Callable[[str], None] = lambda doing: None, job: str = ""
    ) -> TrainingReport:
        """Wait for the latest training to end, and give its report. Leaving early doesn't stop the training."""
        request = pb.WatchTrainingRequest(job=job)
        while True:
            news = self._call(self._stub.WatchTraining, request)
            for step in news.steps:
                progress(step)
            if news.HasField("report"):
                return from_message(news.report, TrainingReport)
            request.job, request.seen = news.job, request.seen + len(news.steps)

    def cancel_training(self) -> None:
        """Stop the training that is under way. The crowd stays as it was."""
        self._call(self._stub.CancelTraining, pb.CancelTrainingRequest())

    def backup(self, out: str | PathLike[str]) -> None:
        """Write a copy of the crowd file. It takes as long as the file needs, whatever `timeout` is."""
        with new_backup(Path(out)) as draft:
            self._call(partial(_download, self._stub.Backup, draft), records_pb2.BackupRequest())

    def _forget(self, ids: Sequence[str], names: Mapping[str, Sequence[str]]) -> Forgotten:
        cells = {column: records_pb2.ErasedCells(cells=each) for column, each in names.items()}
        return from_message(
            self._call(self._stub.Forget, records_pb2.ForgetRequest(ids=ids, names=cells)), Forgotten
        )

    def _erasures(self, row: str, after: int) -> list[ErasureReceipt]:
        response = self._call(self._stub.ListErasures, records_pb2.ListErasuresRequest(row=row, after=after))
        return [from_message(each, ErasureReceipt) for each in response.receipts]

    def _prune(self, keep: int) -> int:
        return self._call(self._stub.Prune, records_pb2.PruneRequest(keep=keep)).versions

    def _decide(self, batch: Batch, description: Description) -> Iterator[Verdicts]:
        start = partial(self.connection.start, partial(self._stub.PredictBatch, as_future=True))  # type: ignore[call-arg]
        with closing(Exchange(batch, description, self._progress, start)) as exchange:
            for request, started in exchange.requests():
                if started and not started.exception():
                    exchange.take(started.result())
                else:
                    for call in exchange.head_starts:
                        call.exception()  # which waits for its end
                    exchange.take(self._call(self._stub.PredictBatch, request))
        yield exchange.verdicts

    def _explain(self, batch: Batch) -> Explanation:
        return self._explanation(pb.ExplainRequest(batch=pack_batch(batch)))

    def _replay(self, subject: str | int) -> Explanation:
        if isinstance(subject, str):
            return self._explanation(pb.ExplainRequest(stored_id=subject))
        return self._explanation(pb.ExplainRequest(decision=subject))

    def _explanation(self, request: pb.ExplainRequest) -> Explanation:
        return from_message(self._call(self._stub.Explain, request).explanation, Explanation)

    def _find_decisions(self, search: DecisionSearch) -> list[Decision]:
        response = self._call(self._stub.ListDecisions, to_message(search, records_pb2.ListDecisionsRequest))
        return list(map(unpack_decision, response.decisions))

    def _count_decisions(self, search: DecisionSearch) -> int:
        request = records_pb2.CountDecisionsRequest(row=search.row, since=search.since, until=search.until)
        return self._call(self._stub.CountDecisions, request).decisions

    def _monitor(self, since: str, until: str) -> MonitorReport:
        request = monitor_pb2.MonitorRequest(since=since, until=until)
        return from_message(self._call(self._stub.Monitor, request), MonitorReport)

    def _promote(self, release: int) -> int:
        return self._call(self._stub.Promote, records_pb2.PromoteRequest(release=release)).previous

    def _record(self, rows: LabelledRows, report: OutcomeReport) -> Receipt:
        receipt, outcomes = Receipt(0, 0, 0, ()), report.listed()
        while part := list(islice(outcomes, limits.ROWS_A_REQUEST)):
            ids, given, numbers, dates = zip(*part, strict=True)
            request = pb.ReportOutcomesRequest(
                ids=ids,
                labels=[rows.labels.spelled(each.label) for each in given],
                exposures=[each.exposure for each in given if rows.labels.exposure],
                decisions=numbers,
                recurring=report.recurring,
                as_of=dates,
            )
            receipt += from_message(self._call(self._stub.ReportOutcomes, request), Receipt)
        return receipt

    def _correlate(self, release: int) -> tuple[list[str], Floats]:
        response = self._call(self._stub.Correlate, pb.CorrelateRequest(release=release))
        agents = list(response.agents)
        return agents, unpack(response.correlations, "The correlations", len(agents), len(agents))

    def _count_trained(self, prints: Ints, release: int) -> int:
        request = pb.CountTrainedRequest(fingerprints=pack(prints, "<u8"), release=release)
        try:
            return self._call(self._stub.CountTrained, request).rows
        except DeniedError:
            return 0  # who was in training is not every client's business

    def _call(self, method: Callable[..., T], request: object) -> T:
        attempts, request = self.connection.attempts(), self.connection.addressed(request)
        while True:
            try:
                answer = method(request, place=attempts.place, timeout=attempts.seconds_left)
            except grpc.RpcError as failure:
                sleep(attempts.failed(failure))
            else:
                attempts.succeeded()
                return answer


def _job_of(train: Callable[..., Any], request: pb.TrainRequest, place: int, timeout: float) -> str:
    """Start a training, and return its id once it has passed its checks."""
    job: str = next(news := train(request, place=place, timeout=timeout)).job
    news.cancel()
    return job


def _download(backup: Callable[..., Any], out: Path, request: object, place: int, timeout: float) -> None:
    chunks = backup(request, place=place, timeout=None)
    try:
        with out.open("wb") as stream:
            for chunk in chunks:
                stream.write(chunk.data)
                os.fsync(stream.fileno())  # one sync at the end would hold up an aggregator on the same disk
    finally:
        chunks.cancel()
