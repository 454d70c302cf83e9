"""A Swarm of two machines: deploy/stack.yaml, by the commands of docs/guides/deploying/swarm.md."""

import shutil
from contextlib import ExitStack

import pytest

from tests.deploy import guides
from tests.deploy.asking import auc, wait_for_states
from tests.deploy.guides import Terminal
from tests.deploy.hosts import DEPLOY, IMAGE, PARTIES, eventually
from wocbots import Client

STACK = "wocbots-stack-test"
LOCAL_IMAGE = f"localhost/{IMAGE}"  # a Swarm tries to pull each image, and this name leads to no registry


@pytest.fixture
def swarm(compose, first, second):
    """Each host, with the id of its node. It is `compose` that has built the first host's image."""
    compose("kill")
    with ExitStack() as undo:
        for host in (first, second):
            host.docker("tag", IMAGE, LOCAL_IMAGE)
            undo.callback(host.docker, "rmi", "--force", LOCAL_IMAGE)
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
    swarm, first, second, files, outcomes, pooled_auc, tmp_path
):
    """The training and its noise are those of the compose crowd, so the bound on the AUC is too."""
    shutil.copy(DEPLOY / "stack.yaml", tmp_path)
    shutil.copy(files / "labels.csv", tmp_path)
    for party in PARTIES:
        (tmp_path / party).mkdir()
        shutil.copy(files / f"{party}.csv", tmp_path / party)
    nodes = {"bank": swarm[second], "bureau": swarm[first], "shop": swarm[second]}
    settings = {"DOCKER_HOST": first.engine, "WOCBOTS_FILES": str(tmp_path), "WOCBOTS_IMAGE": LOCAL_IMAGE}
    manager = Terminal(tmp_path, settings | nodes)
    places = {
        "$party=true NODE": "$party=true ${!party}",
        "grpc://NODE": f"grpc://{first.address}",
        "NODE": swarm[first],
        "stack.yaml wocbots": f"stack.yaml {STACK}",  # or the test would delete the volumes of a real crowd
    }
    manager(*guides.DEPLOY_STACK, places=places)

    def all_reached():
        assert [member.notes for member in client.status().members] == [()] * len(PARTIES)

    with Client(f"{first.address}:50051", certs=tmp_path / "certs/operator") as client:
        eventually(all_reached)
        manager(*guides.TRAIN_STACK, places=places)
        wait_for_states(client, dict.fromkeys(PARTIES, "present"))
        assert auc(client, outcomes) > pooled_auc - 0.04 > auc(client, outcomes, without=["bank", "shop"])
    assert (services_on(first), services_on(second)) == ({"aggregator", "arena", "bureau"}, {"bank", "shop"})
    bank = second.docker("ps", "--quiet", f"--filter=name={STACK}_bank")
    assert second.open_ports(bank) == set()
    assert second.docker("inspect", "--format={{.State.Health.Status}}", bank) == "healthy"
    (trainer,) = first.inspect("service", "inspect", f"{STACK}_trainer")
    reserved = trainer["Spec"]["TaskTemplate"]["Resources"]["Reservations"]["GenericResources"]
    assert reserved == [{"DiscreteResourceSpec": {"Kind": "NVIDIA-GPU", "Value": 1}}]
