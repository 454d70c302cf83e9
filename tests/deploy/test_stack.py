"""A Swarm of two machines: deploy/stack.yaml."""

import shutil
from contextlib import ExitStack

import pandas as pd
import pytest

from tests.deploy.asking import auc, wait_for_states
from tests.deploy.hosts import DEPLOY, IMAGE, PARTIES, eventually
from wocbots import Client
from wocbots.privacy.budget import MAX_EPSILON

STACK = "wocbots-stack-test"
PORT = "50151"


@pytest.fixture
def swarm(compose, first, second):
    """Each host, with the id of its node. It is `compose` that has built the first host's image."""
    compose("stop")
    with ExitStack() as undo:
        first.docker("swarm", "init", f"--advertise-addr={first.address}")
        undo.callback(leave, first)
        token = first.docker("swarm", "join-token", "--quiet", "worker")
        second.docker("swarm", "join", f"--token={token}", f"{first.address}:2377")
        undo.callback(leave, second)
        yield {host: host.docker("info", "--format={{.Swarm.NodeID}}") for host in (first, second)}


def leave(host):
    def remove_volumes():
        for volume in host.docker("volume", "ls", "--quiet", f"--filter=name={STACK}").split():
            host.docker("volume", "rm", volume)

    host.docker("swarm", "leave", "--force")
    eventually(remove_volumes)


def services_on(host):
    names = host.docker("ps", '--format={{.Label "com.docker.swarm.service.name"}}').split()
    return {name.removeprefix(f"{STACK}_") for name in names}


def test_the_stack_places_parties_by_label_and_answers_across_both_hosts(
    wocbots, swarm, first, second, files, outcomes, pooled_auc, tmp_path
):
    certs = tmp_path / "certs"
    authority = f"--dir={tmp_path / 'authority'}"
    assert wocbots("certs", "init", "--authority-only", authority).ok
    services = dict.fromkeys(("aggregator", "arena", "trainer"), "service")
    for name, role in (services | dict.fromkeys(PARTIES, "party") | {"operator": "operator"}).items():
        assert wocbots("certs", "request", name, f"--dir={certs}").ok
        signing = certs / name / f"{name}.csr", f"--role={role}", f"--out={certs / name}"
        assert wocbots("certs", "sign", *signing, authority).ok
    first.docker("node", "update", "--label-add=wocbots.aggregator=true", swarm[first])
    for party, host in zip(PARTIES, (second, first, second), strict=True):
        (tmp_path / party).mkdir()
        shutil.copy(files / f"{party}.csv", tmp_path / party)
        first.docker("node", "update", f"--label-add=wocbots.party.{party}=true", swarm[host])
    folders = {"WOCBOTS_AUTHORITY": str(certs), "WOCBOTS_FILES": str(tmp_path)}
    deploy = "stack", "deploy", "--resolve-image=never", f"--compose-file={DEPLOY / 'stack.yaml'}", STACK
    first.docker(*deploy, env=folders | {"WOCBOTS_IMAGE": IMAGE, "WOCBOTS_PORT": PORT})

    def all_reached():
        assert [member.notes for member in client.status().members] == [()] * len(PARTIES)

    with Client(f"{first.address}:{PORT}", certs=certs / "operator") as client:
        eventually(all_reached)
        labels = pd.read_csv(files / "labels.csv", dtype=str)
        client.train(labels, target="default", id_column="customer", epsilon=MAX_EPSILON)
        wait_for_states(client, dict.fromkeys(PARTIES, "present"))
        assert auc(client, outcomes) > pooled_auc - 0.02 > auc(client, outcomes, without=["bank", "shop"])
    assert (services_on(first), services_on(second)) == ({"aggregator", "arena", "bureau"}, {"bank", "shop"})
    bank = second.docker("ps", "--quiet", f"--filter=name={STACK}_bank")
    assert second.open_ports(bank) == set()
    assert second.docker("inspect", "--format={{.State.Health.Status}}", bank) == "healthy"
    (trainer,) = first.inspect("service", "inspect", f"{STACK}_trainer")
    reserved = trainer["Spec"]["TaskTemplate"]["Resources"]["Reservations"]["GenericResources"]
    assert reserved == [{"DiscreteResourceSpec": {"Kind": "NVIDIA-GPU", "Value": 1}}]
