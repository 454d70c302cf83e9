"""A trainer process that is frozen is given up on. One that is only busy is not."""

import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import pytest

from tests.cluster import eventually
from tests.services.trainer_service.jobs import ENDLESS, job
from wocbots.errors import UnreachableError
from wocbots.launch.processes import Processes
from wocbots.rpc import watchdog
from wocbots.rpc.address import Address
from wocbots.rpc.health import is_serving
from wocbots.rpc.remote_trainer import RemoteTrainer


@pytest.mark.slow
def test_a_frozen_trainer_is_given_up_on_while_training_queued_or_connecting(monkeypatch):
    monkeypatch.setattr(watchdog, "PAUSE_SECONDS", 0.1)
    checks = Counter()  # of the trainer's health, by the channel of each call's watchdog

    def count_check(channel, seconds):
        checks[channel] += 1
        return is_serving(channel, seconds)

    monkeypatch.setattr(watchdog, "is_serving", count_check)
    with ThreadPoolExecutor(3) as pool, Processes() as processes:
        service = processes.start("trainer", "serve", "trainer", "--listen=127.0.0.1:0", "--device=cpu")
        heard = Queue()
        trainer = RemoteTrainer(Address.parse(service.address), on_progress=heard.put)
        calls = [pool.submit(trainer, job(steps=10 * ENDLESS))]
        eventually(lambda: heard.get(timeout=60).steps_done)
        calls.append(pool.submit(trainer, job()))
        while not heard.get(timeout=60).ahead:
            pass
        # The queued call hears nothing for more checks than a frozen trainer is allowed.
        eventually(lambda: len(checks) == 2 and min(checks.values()) > 2 * watchdog.MOST_MISSES)
        assert not any(call.done() for call in calls)

        service.process.send_signal(signal.SIGSTOP)
        with monkeypatch.context() as patch:  # only now, or a trainer that loads torch might seem frozen
            patch.setattr(watchdog, "ANSWER_SECONDS", 0.5)
            calls.append(pool.submit(trainer, job()))
            for call in calls:
                with pytest.raises(UnreachableError, match="has stopped answering, so nothing was changed"):
                    call.result()
        service.process.send_signal(signal.SIGCONT)
        assert len(trainer(job())) == 3
