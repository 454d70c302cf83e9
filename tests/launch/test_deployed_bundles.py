"""How compose and `spawn` renew a bundle, as far as that needs no Docker engine."""

import os
import runpy
from pathlib import Path, PurePosixPath

import pytest

from wocbots.launch.container_spec import CERTS, AgentFiles, ContainerSpec
from wocbots.rpc.address import Address
from wocbots.rpc.security.tls import load_bundle

PREPARE = Path(__file__).parents[2] / "deploy/scripts/prepare.py"


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "chown", lambda *_: None)  # only root may give a file away
    for name in ("party/bank", "service/trainer", "service/trainer.gpu"):
        (tmp_path / "bundles" / name).mkdir(parents=True)
    renew = runpy.run_path(str(PREPARE))["renew_bundles"]
    return lambda: renew(tmp_path / "authority", tmp_path / "bundles")


def test_prepare_renews_each_volume_under_its_own_key(prepare, tmp_path):
    prepare()
    bundles = [load_bundle(folder) for folder in sorted(tmp_path.glob("bundles/*/*"))]
    first = [each.credentials() for each in bundles]
    prepare()
    assert [each.identity.host for each in bundles] == [
        "bank.party.wocbots",
        *["trainer.service.wocbots"] * 2,
    ]
    assert len({each.key for each in first}) == 3
    for bundle, old in zip(bundles, first, strict=True):
        assert bundle.credentials().key == old.key and bundle.identity.serial != old.identity.serial
    assert list(tmp_path.glob("authority/**/key.pem")) == []


def test_only_a_new_key_needs_a_new_container(prepare, tmp_path):
    prepare()
    certs, table = tmp_path / "bundles/party/bank", AgentFiles("--data", PurePosixPath("/srv/bank.csv"))
    spec = ContainerSpec("bank", "wocbots", table, certs, Address("lender.example", 50051), None)
    with spec.archive(CERTS) as archive:
        plan, held = spec.fingerprint("image"), archive.read()
    assert spec.has_bundle(held)
    prepare()
    assert spec.fingerprint("image") == plan and not spec.has_bundle(held)
    (certs / "key.pem").unlink()
    prepare()
    assert spec.fingerprint("image") != plan
