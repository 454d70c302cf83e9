"""Two machines: `wocbots spawn` puts a fourth party on the second, in the compose crowd on the first."""

import json
import os
import shlex
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tests.deploy.asking import auc, verdicts, wait_for_states
from tests.deploy.fronts import over_ssh, over_tls
from tests.deploy.hosts import IMAGE, PARTIES, eventually, run
from tests.samples import loans, trained
from wocbots import Client
from wocbots.errors import NotFoundError
from wocbots.launch.containers import stop_agent
from wocbots.launch.docker_engine import connected
from wocbots.launch.processes import Processes

CONTAINER = "wocbots-agent-insurer"
ALL_PRESENT = dict.fromkeys((*PARTIES, "insurer"), "present")


@pytest.fixture(scope="module")
def client(compose, second):
    compose.env["WOCBOTS_ADDRESS"] = compose.host.address
    compose("up", "--detach", "aggregator", "arena", "trainer", *PARTIES)
    compose.issue("insurer", "party")
    with Client(f"{compose.host.address}:50051", certs=compose.folder / "operator") as client:
        wait_for_states(client, dict.fromkeys(PARTIES, "present"))
        yield client
    with suppress(NotFoundError), connected(second.engine, None) as engine:
        stop_agent(engine, "insurer", forget=True)


@pytest.fixture(scope="module")
def table(files, outcomes):
    """The insurer's one column says something of default that the others don't know."""
    known = pd.concat([pd.read_csv(files / "labels.csv", dtype=str), outcomes])
    claims = np.random.default_rng(0).normal(2 * (known["default"] == "yes")).round(2)
    known[["customer"]].assign(claims=claims).to_csv(files / "insurer.csv", index=False)
    return files / "insurer.csv"


@pytest.fixture
def start(wocbots, compose, second, client, table):
    """Later flags override the usual ones."""

    def call(*flags, source=f"--data={table}"):
        places = f"--join={compose.host.address}:50051", f"--advertise={second.address}:50061"
        usual = f"--engine={second.engine}", f"--image={IMAGE}", f"--certs={compose.folder / 'insurer'}"
        trainer = f"--trainer={compose.host.address}:50053"
        return wocbots("spawn", "start", *usual, *places, source, "--id=customer", *flags, "--", trainer)

    return call


@pytest.fixture
def insurer(start, client, files):
    """Spawned and trained."""
    started = start()
    assert started.ok, started.error
    if "untrained" in {member.state for member in client.status().members}:
        client.train(pd.read_csv(files / "labels.csv", dtype=str), target="default", id_column="customer")
    wait_for_states(client, ALL_PRESENT)


def test_each_mistake_gets_its_message_and_leaves_nothing_behind(start, compose, second):
    before, first = second.everything(), compose.host.address
    assert 'The engine has no image "wocbots-none"' in start("--image=wocbots-none").error
    assert "its machine has no file at /none/a.csv" in start(source="--data-there=/none/a.csv").error
    assert 'Did you mean "customer"?' in start("--id=custome").error
    assert "give --log-level info or debug" in start("--", "--log-level=error").error
    assert "one of its addresses and a free port" in start(f"--advertise={first}:50069").error
    assert f"No aggregator answers at {first}:50069" in start(f"--join={first}:50069", "--timeout=15").error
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


def test_starting_it_again_makes_no_duplicate(insurer, start, second):
    before = second.everything()
    assert start().out == "insurer is running already.\n"
    assert second.everything() == before
    (container,) = second.inspect("inspect", CONTAINER)
    assert container["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"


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


def test_over_ssh_it_is_replaced_by_one_that_mounts_its_file_and_keeps_its_models(
    insurer, start, second, client, table, outcomes, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    before = verdicts(client, outcomes)
    with over_ssh(second.engine, tmp_path) as flags:
        assert "insurer has joined" in start(*flags, source=f"--data-there={table}").out
        (tmp_path / ".ssh/known_hosts").write_text("")
        assert "not found in known_hosts" in start(*flags).error
    (container,) = second.inspect(
        "inspect", *second.docker("ps", "-aq", "--filter=label=wocbots.agent").split()
    )
    assert [(each["Source"], each["RW"]) for each in container["Mounts"] if each["Type"] == "bind"] == [
        (str(table), False)
    ]
    eventually(lambda: assert_frame_equal(verdicts(client, outcomes), before))


def test_over_tls_it_is_listed_stopped_and_forgotten(wocbots, insurer, second, client, tmp_path):
    with over_tls(second.engine, tmp_path) as flags:
        (listed,) = json.loads(wocbots("spawn", "list", "--json", *flags).out)
        assert (listed["name"], listed["advertise"]) == ("insurer", f"{second.address}:50061")
        assert f"{second.address}:50061" in wocbots("spawn", "list", *flags).out
        assert wocbots("spawn", "stop", "insurer", *flags).ok
        assert f"{CONTAINER}-state" in second.everything()[1]
        assert wocbots("spawn", "stop", "insurer", "--forget", *flags).ok
    assert CONTAINER not in str(second.everything())
    wait_for_states(client, ALL_PRESENT | {"insurer": "awaited"})


def test_a_crowd_files_agents_are_served_from_the_second_host(wocbots, first, second, tmp_path):
    trained().save(crowd := tmp_path / "loans.crowd")
    assert wocbots("certs", "init", f"--dir={tmp_path}").ok
    assert wocbots("certs", "issue", "agents", "--role=service", f"--dir={tmp_path}").ok
    engine, rows = f"--engine={second.engine}", loans(50, seed=1).drop(columns=["id", "default"])
    with Processes() as processes:
        serve = "serve", "aggregator", f"--crowd={crowd}", f"--listen={first.address}:0"
        address = processes.start("aggregator", *serve, f"--certs={tmp_path / 'aggregator'}").address
        places = f"--join={address}", f"--advertise={second.address}:50062", f"--certs={tmp_path / 'agents'}"
        started = wocbots("spawn", "start", engine, f"--image={IMAGE}", f"--crowd={crowd}", *places)
        assert started.ok, started.error
        try:
            with Client(address, certs=tmp_path / "operator") as client:
                served = client.predict(rows)["probability"]
        finally:
            wocbots("spawn", "stop", "agents", "--forget", engine)
    np.testing.assert_allclose(served, trained().predict_proba(rows)[:, 1], atol=1e-6)
