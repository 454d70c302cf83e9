"""Training on a GPU."""

import os
import subprocess
import sys
from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from tests.samples import labels, loans
from tests.services.trainer_service.jobs import OTHER_TARGETS, job, job_for, weights_of
from wocbots.errors import LimitError
from wocbots.launch.processes import Processes
from wocbots.learners.networks.local_trainer import local_trainer
from wocbots.learners.networks.memory import bytes_needed
from wocbots.rpc.address import Address
from wocbots.rpc.remote_trainer import RemoteTrainer

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="torch finds no CUDA GPU on this machine"
)


def scheduled(**changes):
    return replace(job(), schedule=replace(job().schedule, **changes))


def monotonic():
    specs = (replace(each, directions=(1, -1, 0, 0)[: len(each.inputs)]) for each in job().specs)
    return replace(job(), specs=tuple(specs))


@pytest.mark.parametrize(
    "given",
    [
        job(),
        job(hidden=(8, 4)),
        monotonic(),
        scheduled(activation="tanh", optimiser="sgd"),
        scheduled(activation="silu", optimiser="adam"),
        *map(job_for, OTHER_TARGETS),
    ],
)
def test_the_gpu_takes_the_same_steps_as_the_cpu(given):
    on_gpu, on_cpu = (weights_of(local_trainer(device)(given)) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-3)


def test_training_takes_about_the_memory_that_was_foreseen():
    given, train = job(rows=20_000, agents=500, steps=50, hidden=(64,)), local_trainer("cuda")
    given = replace(given, schedule=replace(given.schedule, batch=256))
    train(job())  # the first products take some memory for good
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    train(given)
    assert 0.5 < (torch.cuda.max_memory_allocated() - before) / bytes_needed(given) <= 1


def test_a_crowd_trained_on_the_gpu_serves_without_one_and_scores_as_the_cpus(wocbots, tmp_path):
    def auc(device):
        crowd = tmp_path / f"{device}.crowd"
        flags = "--target=default", "--id=id", f"--device={device}", f"--out={crowd}"
        assert wocbots("fit", tmp_path / "old.csv", *flags).ok
        predict = [sys.executable, "-m", "wocbots_cli", "predict", crowd, tmp_path / "new.csv"]
        printed = subprocess.check_output(predict, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, text=True)
        return roc_auc_score(labels(new), pd.read_csv(StringIO(printed))["probability"])

    loans(5000).to_csv(tmp_path / "old.csv", index=False)
    (new := loans(5000, seed=1)).to_csv(tmp_path / "new.csv", index=False)
    assert auc("cuda") == pytest.approx(auc("cpu"), abs=0.003)


def test_the_trainer_takes_the_gpu_and_outlives_a_job_too_large_for_it():
    heard = []
    with Processes() as processes:
        service = processes.start("trainer", "serve", "trainer", "--listen=127.0.0.1:0")
        trainer = RemoteTrainer(Address.parse(service.address), on_progress=heard.append)
        with pytest.raises(LimitError, match="GB of memory"):
            trainer(job(hidden=(10**5, 10**5)))
        networks = trainer(job())
    assert heard[-1].device.startswith("cuda")
    np.testing.assert_allclose(weights_of(networks), weights_of(local_trainer("cpu")(job())), atol=1e-3)
