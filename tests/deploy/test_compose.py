"""One machine: deploy/compose.yaml, by the commands of docs/guides/deploying/compose.md."""

import json
import re
import tarfile
from dataclasses import replace
from io import StringIO

import httpx
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tests.deploy import guides
from tests.deploy.asking import auc, over_http, verdicts, wait_for_states
from tests.deploy.hosts import IMAGE, PARTIES, eventually
from wocbots import Client
from wocbots.crowd.crowd import Settings
from wocbots.errors import UnreachableError

AGGREGATOR = "127.0.0.1:50051"
SERVICES = {"arena", "aggregator", "trainer", "game", "bot", "operator", *PARTIES}
ALL_PRESENT = dict.fromkeys(PARTIES, "present")


@pytest.fixture
def client(compose):
    with Client(AGGREGATOR, certs=compose.folder / "operator") as client:
        wait_for_states(client, ALL_PRESENT)
        yield client


def test_up_leaves_every_service_healthy_unprivileged_and_on_loopback(compose):
    containers = compose.containers()
    assert containers.pop("prepare")["HostConfig"]["NetworkMode"] == "none"
    assert containers.keys() == SERVICES
    for each in containers.values():
        assert (each["State"]["Health"]["Status"], each["RestartCount"]) == ("healthy", 0)
        assert each["Config"]["User"] == "10001:10001"
        assert each["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"
    bindings = [each["HostConfig"]["PortBindings"] or {} for each in containers.values()]
    assert {one["HostIp"] for ports in bindings for bound in ports.values() for one in bound} == {"127.0.0.1"}


def test_no_party_opens_or_publishes_a_port(compose):
    containers = compose.containers()
    assert compose.host.open_ports(containers["aggregator"]["Id"]) == {50051, 8080}
    for party in PARTIES:
        assert compose.host.open_ports(containers[party]["Id"]) == set()
        assert not containers[party]["HostConfig"]["PortBindings"]


def test_no_two_services_share_a_volume_and_the_image_holds_no_key(compose):
    containers = compose.containers()
    mounted = [mount["Name"] for name in SERVICES for mount in containers[name]["Mounts"] if "Name" in mount]
    assert len(mounted) == len(set(mounted))
    assert not any(name.endswith("authority") for name in mounted)
    for party in PARTIES:
        assert compose("exec", party, "ls", "/data") == f"{party}.csv"
    ours = "/opt/wocbots/lib/*/site-packages/wocbots* /opt/scripts /certs /data /state"
    search = f"grep -rl 'BEGIN.*PRIVATE KEY' {ours}; find {ours} -name '*.pem' -o -name '*.csv'"
    assert compose.host.docker("run", "--rm", "--entrypoint=sh", IMAGE, "-c", search) == ""


def test_the_party_image_is_at_most_a_third_of_the_full_one(compose, party_image):
    party, full = (each["Size"] for each in compose.host.inspect("image", "inspect", party_image, IMAGE))
    assert party <= full / 3


def test_the_http_api_answers_a_caller_with_a_token(compose, client, outcomes):
    rows = outcomes[:5]
    answered = over_http(8080, compose.token(), rows)
    assert answered["probability"].tolist() == pytest.approx(verdicts(client, rows)["probability"].tolist())
    with pytest.raises(httpx.HTTPStatusError, match="401"):
        over_http(8080, "no-token", rows)


def test_the_crowd_answers_from_outside_over_mutual_tls_only(client, outcomes, pooled_auc):
    """The example trains with real noise, which moves the AUC by about 0.004. So the bound is seven times that away.

    tests/aggregator/test_examples.py holds the same training to within 0.02 of the pooled AUC, with seeded noise.
    """
    assert auc(client, outcomes) > pooled_auc - 0.04 > auc(client, outcomes, without=["bank", "shop"])
    with Client(AGGREGATOR) as plain, pytest.raises(UnreachableError):
        plain.status()


def test_the_operators_container_gives_the_same_verdicts(compose, client, outcomes):
    printed = compose.terminal(*guides.START_AND_ASK[1:])
    expected = verdicts(client, outcomes)["probability"].tolist()
    assert pd.read_csv(StringIO(printed))["probability"].tolist() == pytest.approx(expected, abs=1e-4)


def test_prepare_renews_every_certificate_with_no_restart(compose, client):
    def serials():
        return {each.serial for each in client.status().certificates if each.role != "operator"}

    def started():
        return {
            name: each["State"]["StartedAt"]
            for name, each in compose.containers().items()
            if name in SERVICES
        }

    def all_renewed():
        assert len(serials() - old) == 1 + len(PARTIES)

    old, before = serials(), started()
    compose("run", "--rm", "prepare")
    eventually(all_renewed)
    assert started() == before


def test_the_games_page_loads_and_its_bot_has_joined(compose):
    page = httpx.get("http://127.0.0.1:8000", trust_env=False)
    assert (page.status_code, "I agree" in page.text) == (200, True)
    assert "joined the game" in compose("logs", "bot")


def test_the_gpu_profile_reserves_a_gpu_for_a_cuda_build(compose):
    trainer = json.loads(compose("--profile=gpu", "config", "--format=json"))["services"]["gpu-trainer"]
    assert trainer["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert trainer["build"]["args"]["TORCH"].startswith("cu")
    assert [each["source"] for each in trainer["volumes"]] == ["gpu-trainer-certs"]


def test_trust_and_history_outlast_a_clean_stop_down_and_up(compose, client, outcomes, tmp_path):
    at_first = verdicts(client, outcomes)
    assert client.report_outcomes(outcomes).new == 1000
    reweighted, before = verdicts(client, outcomes), client.status()
    assert not reweighted.equals(at_first)
    stop, archive, start = guides.BACK_UP
    compose.terminal(stop, archive, places={"/srv/backup": tmp_path})
    codes = {name: each["State"]["ExitCode"] for name, each in compose.containers().items()}
    assert set(codes.values()) == {0}, codes
    assert (tmp_path / "wocbots.tar").stat().st_mode & 0o077 == 0
    compose("down")
    compose.terminal(start)
    wait_for_states(client, ALL_PRESENT)
    assert client.status() == before
    assert before.outcomes == 1000
    assert_frame_equal(verdicts(client, outcomes), reweighted)


def test_killing_the_parties_trainer_leaves_the_old_crowd_serving(compose, client, files, outcomes):
    def kill_it_at_work(doing):
        def at_work():
            assert re.search(r'"job started".*"steps": \d{5}', compose("logs", "trainer"))

        eventually(at_work)
        compose("kill", "trainer")

    compose.env["WOCBOTS_IN_HOUSE"] = " ".join(PARTIES)  # no other party has networks to train
    compose("up", "--detach", "--no-deps", "aggregator")
    wait_for_states(client, ALL_PRESENT)
    before, labels = verdicts(client, outcomes), pd.read_csv(files / "labels.csv", dtype=str)
    long = {"everyone": True, "settings": Settings(epochs=1000), "progress": kill_it_at_work}
    with pytest.raises(UnreachableError, match=r"the crowd is as it was.*trainer at trainer:50051"):
        client.train(labels, target="default", id_column="customer", **long)
    assert_frame_equal(verdicts(client, outcomes), before)
    compose("start", "trainer")
    del compose.env["WOCBOTS_IN_HOUSE"]
    compose("up", "--detach", "--no-deps", "aggregator")


def test_a_backup_restores_a_killed_crowd_after_every_volume_is_lost(compose, client, outcomes, tmp_path):
    before, status = verdicts(client, outcomes), client.status()
    compose("kill")
    compose.terminal(*guides.BACK_UP[:-1], places={"/srv/backup": tmp_path})
    with tarfile.open(tmp_path / "wocbots.tar") as archive:
        assert archive.getmember("./aggregator/main.crowd-wal").size > 0  # which holds the latest decisions
    compose.terminal(*guides.RESTORE, places={"/srv/backup": tmp_path})
    wait_for_states(client, ALL_PRESENT)
    assert (
        restored := client.status()
    ).notes  # of what the lost crowd may have done after the archive was made
    assert replace(restored, notes=()) == status
    assert_frame_equal(verdicts(client, outcomes), before)
    assert client.predict(outcomes[:1][["customer"]])["decision"].item() > 10**12  # past any that it gave


def test_a_party_can_be_pointed_at_a_folder_of_ones_own(compose, client, files, outcomes, tmp_path):
    def shop_knows_no_applicant():
        absent = verdicts(client, outcomes)["absent"]
        assert absent.str.contains("shop").all()
        assert client.roster()["state"].eq("present").all()

    shop = pd.read_csv(files / "shop.csv", dtype=str)
    shop[~shop["customer"].isin(outcomes["customer"])].to_csv(tmp_path / "shop.csv", index=False)
    tmp_path.chmod(0o755)
    (edit := tmp_path / "own.yaml").write_text(f"services: {{shop: {{volumes: ['{tmp_path}:/data:ro']}}}}")
    assert not verdicts(client, outcomes)["absent"].str.contains("shop").all()
    compose("up", "--detach", "--no-deps", "shop", also=[edit])
    eventually(shop_knows_no_applicant)


def test_a_removed_party_stays_away_until_it_is_started_and_a_rollback_takes_it_back(
    compose, client, outcomes
):
    release = client.status().trust_version
    compose.terminal(*guides.REMOVE_SHOP)
    wait_for_states(client, {"bank": "present", "bureau": "present"})
    assert "shop" not in compose.containers()
    assert not verdicts(client, outcomes)["absent"].str.contains("shop").any()
    compose("up", "--detach", "--no-deps", "shop")
    eventually(lambda: client.promote(release))
    wait_for_states(client, ALL_PRESENT)
