"""Two machines: `wocbots spawn` puts a fourth party on the second, as docs/guides/deploying/spawn.md says."""

import json
import os
import shlex
import shutil
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tests.deploy import guides
from tests.deploy.asking import auc, verdicts, wait_for_states
from tests.deploy.fronts import over_ssh, over_tls
from tests.deploy.guides import Terminal
from tests.deploy.hosts import DEPLOY, IMAGE, PARTIES, eventually, run
from tests.samples import loans, trained
from wocbots import Client
from wocbots.crowd.crowd import Settings
from wocbots.errors import NotFoundError
from wocbots.launch.containers import stop_agent
from wocbots.launch.docker_engine import connected
from wocbots.launch.processes import Processes
from wocbots.rpc.security.tls import load_bundle

CONTAINER = "wocbots-agent-insurer"
ALL_PRESENT = dict.fromkeys((*PARTIES, "insurer"), "present")


@pytest.fixture(scope="module")
def table(files):
    return files / "insurer.csv"


@pytest.fixture(scope="module")
def places(compose, table):
    return {"10.0.0.5": compose.host.address, "/srv/insurer.csv": table}


@pytest.fixture(scope="module")
def desk(second, tmp_path_factory):
    """The insurer's terminal, on its own machine."""
    return Terminal(tmp_path_factory.mktemp("insurer"), {"DOCKER_HOST": second.engine})


def obtain_certificate(desk, compose, commands, places=None):
    """The insurer sends its request, the operator runs the commands, and two files come back."""
    desk(*guides.REQUEST)
    shutil.copy(desk.folder / "certs/insurer/insurer.csr", compose.folder)
    compose.terminal(*commands, places=places)
    assert {path.name for path in (compose.folder / "certs/insurer").iterdir()} == {"ca.pem", "cert.pem"}
    return shutil.copytree(
        compose.folder / "certs/insurer", desk.folder / "certs/insurer", dirs_exist_ok=True
    )


@pytest.fixture(scope="module")
def client(compose, second, desk, places):
    obtain_certificate(desk, compose, guides.PUBLISH_AND_SIGN, places)
    with Client(f"{compose.host.address}:50051", certs=compose.folder / "operator") as client:
        wait_for_states(client, dict.fromkeys(PARTIES, "present"))
        yield client
    (compose.folder / ".env").unlink()
    with suppress(NotFoundError), connected(second.engine, None) as engine:
        stop_agent(engine, "insurer", forget=True)


@pytest.fixture
def start(wocbots, compose, second, client, desk, table):
    """The guide's `spawn start`, from the first machine. Later flags override the guide's."""

    def call(*flags, source=f"--data-there={table}"):
        usual = f"--engine={second.engine}", f"--certs={desk.folder / 'certs/insurer'}", "--id=customer"
        return wocbots("spawn", "start", *usual, f"--join={compose.host.address}:50051", source, *flags)

    return call


@pytest.fixture
def insurer(compose, second, client, desk, places):
    """Spawned and trained."""
    if CONTAINER not in second.docker("ps", "--format={{.Names}}").split():
        joined, _, listed = desk(*guides.SPAWN, places=places).splitlines()
        assert joined == f"insurer has joined {compose.host.address}:50051."
        assert listed.split()[:2] == ["insurer", "healthy"]
        compose.terminal(*guides.TRAIN_NEWCOMER)
    wait_for_states(client, ALL_PRESENT)


def test_each_mistake_gets_its_message_and_leaves_nothing_behind(start, compose, second):
    before, first = second.everything(), compose.host.address
    assert 'The engine has no image "wocbots-none"' in start("--image=wocbots-none").error
    assert "its machine has no file at /none/a.csv" in start(source="--data-there=/none/a.csv").error
    assert 'Did you mean "customer"?' in start("--id=custome").error
    assert "one of its addresses and a free port" in start(f"--advertise={first}:50069").error
    assert f"No aggregator answers at {first}:50069" in start(f"--join={first}:50069", "--timeout=19").error
    assert second.everything() == before


def test_a_container_that_it_did_not_label_is_left_alone(wocbots, start, second):
    second.docker("create", f"--name={CONTAINER}", IMAGE)
    try:
        before = second.everything()
        assert "did not make, so it is left alone" in start().error
        assert 'No agent "insurer"' in wocbots("spawn", "stop", "insurer", f"--engine={second.engine}").error
        assert json.loads(wocbots("spawn", "list", "--json", f"--engine={second.engine}").out) == []
        assert second.everything() == before
    finally:
        second.docker("rm", CONTAINER)


def test_an_agent_on_the_second_host_joins_and_its_column_counts(insurer, client, outcomes):
    assert auc(client, outcomes) > auc(client, outcomes, without=["claims"]) + 0.03


def mounted_files(container):
    return [(each["Source"], each["RW"]) for each in container["Mounts"] if each["Type"] == "bind"]


def test_starting_it_again_makes_no_duplicate(insurer, start, second, table):
    before = second.everything()
    assert start().out == "insurer is running already.\n"
    assert second.everything() == before
    (container,) = second.inspect("inspect", CONTAINER)
    assert container["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"
    assert (container["State"]["Health"]["Status"], container["HostConfig"]["PortBindings"] or {}) == (
        "healthy",
        {},
    )
    assert mounted_files(container) == [(str(table), False)]


def test_a_renewed_certificate_is_handed_to_the_running_container(
    insurer, start, compose, second, client, desk
):
    def the_aggregator_knows_it():
        assert serial in [each.serial for each in client.status().certificates]

    bundle = obtain_certificate(desk, compose, guides.PUBLISH_AND_SIGN[1:])
    before, serial = second.everything(), load_bundle(bundle).identity.serial
    assert start().out == "insurer has its renewed certificate.\n"
    eventually(the_aggregator_knows_it)
    assert start().out == "insurer is running already.\n"
    assert second.everything() == before and second.inspect("inspect", CONTAINER)[0]["RestartCount"] == 0


def test_with_the_link_cut_verdicts_name_it_absent_and_it_returns_unaided(wocbots, insurer, client, outcomes):
    whole, without = verdicts(client, outcomes), verdicts(client, outcomes, without=["insurer"])
    run(*shlex.split(os.environ["WOCBOTS_TEST_CUT"]))
    try:
        for _ in range(3):
            cut_off = verdicts(client, outcomes)
            assert cut_off["absent"].str.contains("insurer").all()
            np.testing.assert_allclose(cut_off["probability"], without["probability"], atol=1e-6)
        wait_for_states(client, ALL_PRESENT | {"insurer": "awaited"})
    finally:
        run(*shlex.split(os.environ["WOCBOTS_TEST_MEND"]))
    eventually(lambda: assert_frame_equal(verdicts(client, outcomes), whole))


def test_a_replacement_that_fails_brings_the_old_container_back(insurer, start, second, client):
    before = second.everything()
    assert "insurer did not start" in start("--id=custome").error
    assert second.everything() == before
    wait_for_states(client, ALL_PRESENT)


def test_over_ssh_it_is_replaced_by_one_that_has_a_copy_of_its_file_and_keeps_its_models(
    insurer, start, second, client, table, outcomes, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    before = verdicts(client, outcomes)
    with over_ssh(second.engine, tmp_path) as flags:
        quiet = "--", "--log-level=error"  # `start` must not depend on what the agent logs
        assert "insurer has joined" in start(*flags, *quiet, source=f"--data={table}").out
        (tmp_path / ".ssh/known_hosts").write_text("")
        assert "not found in known_hosts" in start(*flags).error
    (container,) = second.inspect(
        "inspect", *second.docker("ps", "-aq", "--filter=label=wocbots.agent").split()
    )
    assert mounted_files(container) == []
    eventually(lambda: assert_frame_equal(verdicts(client, outcomes), before))


def test_over_tls_it_is_listed_stopped_and_forgotten(wocbots, insurer, second, client, tmp_path):
    with over_tls(second.engine, tmp_path) as flags:
        (listed,) = json.loads(wocbots("spawn", "list", "--json", *flags).out)
        assert (listed["name"], listed["advertise"]) == ("insurer", "")
        assert listed["join"] in wocbots("spawn", "list", *flags).out
        assert wocbots("spawn", "stop", "insurer", *flags).ok
        assert f"{CONTAINER}-state" in second.everything()[1]
        assert wocbots("spawn", "stop", "insurer", "--forget", *flags).ok
    assert CONTAINER not in str(second.everything())
    wait_for_states(client, ALL_PRESENT | {"insurer": "awaited"})


def test_with_ports_parties_on_both_hosts_meet_under_paper_rules(
    start, compose, second, client, files, outcomes
):
    compose.env["WOCBOTS_IN_HOUSE"] = "insurer"
    compose("up", "--wait", "--no-deps", "aggregator", *PARTIES, also=[DEPLOY / "compose.paper.yaml"])
    del compose.env["WOCBOTS_IN_HOUSE"]
    assert start(f"--advertise={second.address}:50061", "--", f"--trainer={compose.host.address}:50053").ok
    assert second.open_ports(CONTAINER) == {50051}
    wait_for_states(client, ALL_PRESENT | {"insurer": "awaited"})  # whose models were forgotten
    labels = pd.read_csv(files / "labels.csv", dtype=str)[:500]
    client.train(
        labels, target="default", id_column="customer", everyone=True, settings=Settings("paper", epochs=2)
    )
    assert not verdicts(client, outcomes)["absent"].str.contains("insurer|bureau").any()
    assert [(each.state, each.notes) for each in client.status().members] == [("present", ())] * 4


def test_a_crowd_files_agents_are_served_from_the_second_host(wocbots, first, second, tmp_path):
    trained().save(crowd := tmp_path / "loans.crowd")
    assert wocbots("certs", "init", f"--dir={tmp_path}").ok
    assert wocbots("certs", "issue", "agents", "--role=service", f"--dir={tmp_path}").ok
    engine, rows = f"--engine={second.engine}", loans(50, seed=1).drop(columns=["id", "default"])
    with Processes() as processes:
        serve = "serve", "aggregator", f"--crowd={crowd}", f"--listen={first.address}:0"
        address = processes.start("aggregator", *serve, f"--certs={tmp_path / 'aggregator'}").address
        places = f"--join={address}", f"--certs={tmp_path / 'agents'}"
        start = "spawn", "start", engine, f"--image={IMAGE}", f"--crowd={crowd}", *places
        started = wocbots(*start)
        assert started.ok, started.error
        try:
            with Client(address, certs=tmp_path / "operator") as client:
                served = client.predict(rows)["probability"]
            assert wocbots(*start).out == "agents is running already.\n"  # though the file has new decisions
        finally:
            wocbots("spawn", "stop", "agents", "--forget", engine)
    np.testing.assert_allclose(served, trained().predict_proba(rows)[:, 1], atol=1e-6)
