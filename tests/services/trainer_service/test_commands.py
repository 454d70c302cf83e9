"""`fit --trainer`, against a trainer in a process of its own."""

import socket
import threading

import pytest
import torch

from tests.samples import loans
from wocbots.launch.processes import Processes


@pytest.fixture
def fit(wocbots, tmp_path):
    loans(400).to_csv(tmp_path / "loans.csv", index=False)
    fixed = "--target=default", "--id=id", "--agents=3", "--seed=7"
    return lambda out, *flags: wocbots("fit", tmp_path / "loans.csv", *fixed, "--out", tmp_path / out, *flags)


def test_a_trainer_gives_the_local_model_and_its_death_leaves_the_crowd_whole(wocbots, fit, tmp_path):
    def verdicts(crowd):
        return wocbots("predict", tmp_path / crowd, tmp_path / "loans.csv").out

    def kill_at_a_long_job(name, entry):
        if entry["event"] == "job started" and entry["steps"] > 10_000:
            threading.Timer(0.3, trainer.process.kill).start()

    assert wocbots("certs", "init", "--dir", tmp_path).ok
    assert wocbots("certs", "issue", "trainer", "--role=service", "--dir", tmp_path).ok
    with Processes(kill_at_a_long_job) as processes:
        own = f"--certs={tmp_path / 'trainer'}"
        trainer = processes.start("trainer", "serve", "trainer", "--listen=127.0.0.1:0", "--device=cpu", own)
        assert fit("local.crowd", "--epochs=10").ok
        remote = f"--trainer={trainer.address}", f"--certs={tmp_path / 'operator'}"
        assert wocbots("health", trainer.address, own).ok
        assert fit("remote.crowd", "--epochs=10", *remote).ok
        assert verdicts("remote.crowd") == verdicts("local.crowd")
        assert len(verdicts("remote.crowd").splitlines()) == 401

        killed = fit("remote.crowd", "--epochs=20000", *remote)
        assert f"The trainer at {trainer.address} went away in the middle of a job" in killed.error
        assert verdicts("remote.crowd") == verdicts("local.crowd")
        assert "No service answers" in wocbots("health", trainer.address, own).error


def test_a_trainer_that_is_not_there_leaves_no_crowd_file(fit, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        failed = fit("new.crowd", f"--trainer=127.0.0.1:{closed.getsockname()[1]}")
    assert "No trainer answers at 127.0.0.1" in failed.error
    assert not (tmp_path / "new.crowd").exists()


def test_a_trainer_and_a_device_together_are_refused(fit):
    assert "but not both" in fit("new.crowd", "--trainer=127.0.0.1:50053", "--device=cpu").error


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_cuda_with_no_gpu_is_refused_at_the_start(wocbots, fit):
    node = "serve", "agent", "--join=127.0.0.1:50051", "--data=bank.csv", "--id=id"
    assert 'can\'t use the device "cuda"' in fit("new.crowd", "--device=cuda").error
    assert 'can\'t use the device "cuda"' in wocbots(*node, "--device=cuda").error
    assert 'can\'t use the device "cuda"' in wocbots("serve", "trainer", "--device=cuda").error
