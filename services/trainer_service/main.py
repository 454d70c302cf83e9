"""Start-up of the trainer service."""

import asyncio
import logging

from trainer_service.jobs import JobQueue, JobRunner
from trainer_service.servicer import trainer_service
from wocbots.access import TRAINER
from wocbots.rpc.address import Address
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.server import serving

log = logging.getLogger(__name__)


async def serve_trainer(device: str, most_waiting: int, listen: Address, bundle: Bundle | None) -> None:
    if bundle:
        bundle.require(TRAINER.host)
    runner = JobRunner(device)
    log.info("device chosen", extra={"device": runner.device})
    async with serving(trainer_service(runner, JobQueue(most_waiting)), listen, bundle):
        await asyncio.Event().wait()
