"""The trainer over real gRPC, in this process, so that the tests can see what it holds."""

import asyncio
import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from queue import Queue

import grpc
import numpy as np
import pytest

from tests.services.trainer_service.jobs import ENDLESS, OTHER_TARGETS, job, job_for, weights_of
from trainer_service.jobs import JobQueue, JobRunner
from trainer_service.servicer import trainer_service
from wocbots.access import TRAINER, Identity
from wocbots.errors import DeniedError, InputError, LimitError
from wocbots.launch.certificates import issue, make_authority
from wocbots.learners.networks.job import Job, NetworkSpec
from wocbots.learners.networks.local_trainer import local_trainer
from wocbots.learners.networks.memory import room_for
from wocbots.rpc.address import Address
from wocbots.rpc.channels import MESSAGE_BYTES
from wocbots.rpc.messages.chunks import chunks_of
from wocbots.rpc.remote_trainer import RemoteTrainer
from wocbots.rpc.security.tls import load_bundle
from wocbots.rpc.server import serving
from wocbots.v1 import trainer_pb2 as pb
from wocbots.v1.trainer_pb2_grpc import TrainerServiceStub


@contextmanager
def running_trainer(bundle=None):
    bound, stop = Queue(), threading.Event()

    async def serve():
        service = trainer_service(JobRunner("cpu"), JobQueue(most_waiting=1))
        async with serving(service, Address("127.0.0.1", 0), bundle) as address:
            bound.put(address)
            await asyncio.to_thread(stop.wait)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, serve())
        try:
            yield bound.get(timeout=60)
        finally:
            stop.set()


@pytest.fixture
def address():
    with running_trainer() as bound:
        yield bound


@contextmanager
def call_with(address, chunks):
    with grpc.insecure_channel(str(address), [("grpc.enable_http_proxy", 0)]) as channel:
        yield TrainerServiceStub(channel).Fit(pb.FitRequest(job=chunk) for chunk in chunks)


@contextmanager
def endless_job(address, **shape):
    """Under way while the block runs, and cancelled after it."""
    with call_with(address, chunks_of(job(steps=ENDLESS, **shape))) as call:
        next(each for each in call if each.progress.steps_done)
        yield


@pytest.mark.parametrize("target", OTHER_TARGETS)
def test_a_job_of_another_task_gives_the_weights_of_local_training(address, target):
    there, here = (trainer(job_for(target)) for trainer in (RemoteTrainer(address), local_trainer("cpu")))
    np.testing.assert_allclose(weights_of(there), weights_of(here), atol=1e-6)
    assert there[0].layers[-1].weights.shape[-1] == target.outputs


def test_a_job_too_large_for_a_message_gives_the_weights_of_local_training(address):
    large = job(rows=35_001, columns=1000)
    assert large.inputs.nbytes > MESSAGE_BYTES
    assert np.array_equal(weights_of(RemoteTrainer(address)(large)), weights_of(local_trainer("cpu")(large)))


def test_progress_runs_to_the_last_step_and_names_the_device(address):
    heard = []
    RemoteTrainer(address, on_progress=heard.append)(job(steps=50))
    done = [each.steps_done for each in heard]
    assert done == sorted(done)
    assert (done[0], done[-1], heard[-1].steps, heard[-1].device) == (0, 50, 50, "cpu")


def test_one_waits_the_next_is_refused_and_cancelling_lets_the_first_in(address, caplog):
    caplog.set_level("INFO")
    heard = Queue()
    with ThreadPoolExecutor(1) as pool:
        with endless_job(address):
            waiting = pool.submit(RemoteTrainer(address, on_progress=heard.put), job())
            assert heard.get(timeout=60).ahead == 1
            with pytest.raises(LimitError, match="queue of 1 is full"):
                RemoteTrainer(address)(job())
        assert len(waiting.result(timeout=60)) == 3
    cancelled, finished = (each.steps_done for each in caplog.records if each.message == "job ended")
    assert 0 < cancelled < ENDLESS
    assert finished == 20


def test_nothing_of_a_job_is_kept_whether_it_ends_is_refused_or_is_cancelled(address):
    def held():
        return sum(type(each) is Job and len(each.labels) == 123 for each in gc.get_objects())

    def require_none_held():
        deadline = time.monotonic() + 10
        while held() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert held() == 0

    RemoteTrainer(address)(job(rows=123))
    require_none_held()
    with call_with(address, chunks_of(job(rows=123, hidden=(10**12,)))) as call, pytest.raises(grpc.RpcError):
        list(call)
    require_none_held()
    with endless_job(address, rows=123):
        assert held() > 0
    require_none_held()


def test_a_job_too_large_for_memory_is_refused_there_and_here(address):
    for trainer in (RemoteTrainer(address), local_trainer("cpu")):
        with pytest.raises(
            LimitError, match=r"needs about [\d,.]+ GB of memory, and .* is free. Train on fewer"
        ):
            trainer(job(hidden=(10**6, 10**6)))
        assert len(trainer(job())) == 3


def test_running_out_of_memory_after_all_is_explained():
    import torch

    with pytest.raises(LimitError, match='ran out of memory on "cpu"'), room_for(job(), "cpu"):
        torch.empty(2**60, dtype=torch.int8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"specs": (NetworkSpec(np.array([6]), (8,), 0),) * 3}, "some of the job's 6 inputs"),
        ({"labels": np.zeros(7)}, "disagree on the number of rows"),
        ({"copies": 0}, "at least one copy"),
        ({"schedule": replace(job().schedule, activation="rely")}, 'Did you mean "relu"'),
        ({"inputs": np.array([["text"]])}, "no whole Job"),
    ],
)
def test_an_unsound_job_is_refused(address, change, message):
    with pytest.raises(InputError, match=message):
        RemoteTrainer(address)(replace(job(), **change))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": 2**55}, "GB of memory"),
        ({"size": 8}, "don't add up"),
        ({"size": 10**6}, "ended before all of it had come"),
        ({"version": "0.0.1"}, "Install the same on both"),
    ],
)
def test_a_wrong_outline_is_refused(address, change, message):
    first, *rest = chunks_of(job())
    first.outline.MergeFrom(pb.Outline(**change))
    with call_with(address, [first, *rest]) as call, pytest.raises(grpc.RpcError, match=message):
        list(call)


def test_under_tls_a_client_needs_the_train_grant(tmp_path):
    def bundle(identity):
        issue(tmp_path, identity, tmp_path / identity.name, datetime.now(UTC) + timedelta(1))
        return load_bundle(tmp_path / identity.name)

    make_authority(tmp_path)
    with running_trainer(bundle(TRAINER)) as address:
        for allowed in (Identity("bank", "party"), Identity("analyst", "client", frozenset({"train"}))):
            assert len(RemoteTrainer(address, bundle(allowed))(job())) == 3
        with pytest.raises(DeniedError, match="may not call Fit"):
            RemoteTrainer(address, bundle(Identity("app", "client")))(job())
