"""The calls that start, watch and cancel a training."""

import asyncio
from collections.abc import AsyncIterator

from wocbots.aggregator.aggregator import Aggregator
from wocbots.rpc.messages.fields import to_message
from wocbots.rpc.messages.train_requests import unpack_plan
from wocbots.rpc.security.identity import Context, caller_of
from wocbots.v1 import aggregator_pb2 as pb

WATCH_SECONDS = 10


class TrainingServicer:
    _aggregator: Aggregator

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
