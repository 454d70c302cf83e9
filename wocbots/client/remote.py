"""The Python client of an aggregator."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TypeVar

import grpc
import pandas as pd

from wocbots.client.base import CrowdSource
from wocbots.crowd import limits
from wocbots.crowd.answers import Batch, Description, Receipt, Status, TrainingReport
from wocbots.crowd.crowd import Settings
from wocbots.crowd.explanation import Explanation
from wocbots.crowd.tally import Verdicts
from wocbots.errors import DeniedError
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.identity import AGGREGATOR
from wocbots.rpc.messages import from_message, pack, pack_batch, to_message, unpack, unpack_verdicts
from wocbots.rpc.statuses import error_of
from wocbots.rpc.tls import load_bundle
from wocbots.tables.arrays import Floats, Ints
from wocbots.tables.ids import require_unique
from wocbots.tables.labelled import LabelledRows, labelled_rows
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import aggregator_pb2_grpc, crowd_pb2

T = TypeVar("T")

BATCH_ROWS = 20_000
BATCH_CELLS = 2_000_000
RETRY_SECONDS = 0.2
TRAINING_SECONDS = 6 * 3600


class Client(CrowdSource):
    """A crowd behind an aggregator, at `HOST:PORT` or `grpc://HOST:PORT`.

    `certs` is the folder of a bundle, for mutual TLS. `timeout` is the seconds to allow each call or
    batch. An aggregator that has answered once and then goes away is waited for that long.
    """

    def __init__(
        self, address: str, *, certs: str | PathLike[str] | None = None, timeout: float = 60
    ) -> None:
        self._address = Address.parse(address)
        self._channel = open_channel(
            self._address, load_bundle(Path(certs) if certs else None), AGGREGATOR.host
        )
        self._stub = aggregator_pb2_grpc.AggregatorServiceStub(self._channel)
        self._timeout = timeout
        self._has_answered = False

    def close(self) -> None:
        self._channel.close()

    def describe(self, without: Sequence[str] = ()) -> Description:
        return from_message(self._call(self._stub.Describe, pb.DescribeRequest(without=without)), Description)

    def status(self) -> Status:
        return from_message(self._call(self._stub.Status, pb.StatusRequest()), Status)

    def remove(self, name: str) -> list[str]:
        return list(self._call(self._stub.Remove, pb.RemoveRequest(name=name)).agents)

    def shut_out(self, name: str, *, lift: bool = False) -> list[str]:
        """Refuse every call from the certificates of this name, or take them again. Returns all who are refused."""
        return list(self._call(self._stub.ShutOut, pb.ShutOutRequest(name=name, lift=lift)).names)

    def train(
        self,
        frame: pd.DataFrame,
        *,
        target: str,
        id_column: str,
        positive: str | None = None,
        everyone: bool = False,
        settings: Settings | None = None,
        progress: Callable[[str], None] = lambda doing: None,
    ) -> TrainingReport:
        """Train the parties' agents that have joined and are not trained yet, or else `everyone`."""
        rows = labelled_rows(frame, target, positive, id_column)
        require_unique(rows.ids, rows.source)
        limits.require_within(len(rows.ids), limits.TRAINING_ROWS, "training rows", "Train on a sample.")
        request = pb.TrainRequest(
            ids=rows.ids,
            positive=rows.positive.tolist(),
            labels=to_message(rows.labels, crowd_pb2.Labels),
            id_column=rows.id_column,
            settings=to_message(settings, crowd_pb2.Settings) if settings else None,
            everyone=everyone,
        )
        news = self._stub.Train(request, timeout=TRAINING_SECONDS)
        try:
            while not (item := next(news)).HasField("report"):
                progress(item.doing)
        except grpc.RpcError as failure:
            raise error_of(failure, "aggregator", self._address) from None
        finally:
            news.cancel()
        item.report.notes.extend(rows.notes)
        return from_message(item.report, TrainingReport)

    def _batch_rows(self, description: Description) -> int:
        return min(BATCH_ROWS, description.most_rows, BATCH_CELLS // max(len(description.columns), 1))

    def _decide(self, batches: Sequence[Batch]) -> Iterator[Verdicts]:
        answered: list[Verdicts] = []

        def stream_the_rest(timeout: float) -> None:
            rest = batches[len(answered) :]
            requests = (pb.PredictStreamRequest(batch=pack_batch(batch)) for batch in rest)
            responses = self._stub.PredictStream(requests, timeout=timeout)
            for response, batch in zip(responses, rest, strict=True):
                answered.append(unpack_verdicts(response, batch.rows))

        self._persist(stream_the_rest, self._timeout * len(batches))
        return iter(answered)

    def _explain(self, batch: Batch) -> Explanation:
        response = self._call(self._stub.Explain, pb.ExplainRequest(batch=pack_batch(batch)))
        return from_message(response.explanation, Explanation)

    def _replay(self, row_id: str) -> Explanation:
        return from_message(
            self._call(self._stub.Explain, pb.ExplainRequest(stored_id=row_id)).explanation, Explanation
        )

    def _record(self, rows: LabelledRows, labels: Mapping[str, bool], recurring: bool | None) -> Receipt:
        receipt = Receipt(0, 0, 0, (), {})
        outcomes = iter(labels.items())
        while part := dict(islice(outcomes, limits.ROWS_A_REQUEST)):
            request = pb.ReportOutcomesRequest(ids=part, positive=part.values(), recurring=recurring)
            receipt += from_message(self._call(self._stub.ReportOutcomes, request), Receipt)
        return receipt

    def _correlate(self) -> tuple[list[str], Floats]:
        response = self._call(self._stub.Correlate, pb.CorrelateRequest())
        agents = list(response.agents)
        return agents, unpack(response.correlations, "The correlations", len(agents), len(agents))

    def _count_trained(self, prints: Ints) -> int:
        try:
            return self._call(
                self._stub.CountTrained, pb.CountTrainedRequest(fingerprints=pack(prints, "<u8"))
            ).rows
        except DeniedError:
            return 0  # who was in training is not every client's business

    def _call(self, method: Callable[..., T], request: object) -> T:
        return self._persist(lambda timeout: method(request, timeout=timeout), self._timeout)

    def _persist(self, attempt: Callable[[float], T], seconds: float) -> T:
        deadline = time.monotonic() + seconds
        while True:
            try:
                answer = attempt(deadline - time.monotonic())
            except grpc.RpcError as failure:
                gone = self._has_answered and failure.code() in (
                    grpc.StatusCode.UNAVAILABLE,
                    grpc.StatusCode.CANCELLED,
                )
                if not gone or time.monotonic() + RETRY_SECONDS > deadline:
                    raise error_of(failure, "aggregator", self._address) from None
                time.sleep(RETRY_SECONDS)
            else:
                self._has_answered = True
                return answer
