"""Backups, concurrent reports and health, on a crowd file that real processes serve."""

import asyncio
import resource
import shutil
import subprocess
from dataclasses import replace

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.cluster import Cluster, eventually
from tests.samples import labels, loans, trained
from tests.store.on_disk import names_in, query
from tests.traffic import ask, traffic
from wocbots import AsyncClient
from wocbots.aggregator.predict.requests import batch_of
from wocbots.client.local import LocalCrowd
from wocbots.errors import StateError
from wocbots.rpc.messages.fields import pack_batch
from wocbots.v1 import aggregator_pb2, aggregator_pb2_grpc


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("upkeep"), tls=False) as cluster:
        trained().save(cluster.crowd)
        cluster.serve_aggregator("--log-level=debug")
        cluster.serve("node", "agent", f"--crowd={cluster.crowd}", f"--join={cluster.address}")
        cluster.wait_for("agent-01")
        yield cluster


@pytest.fixture
def client(served):
    with served.client() as client:
        yield client


def is_healthy(served):
    with grpc.insecure_channel(served.address) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=60)
    return answer.status == answer.SERVING


def assert_unhealthy(served, client, wocbots, cause):
    eventually(lambda: cause in wocbots("health", served.address).error)
    assert not is_healthy(served)
    assert cause in client.status().notes[0] and client.status().members[0].state == "present"
    eventually(lambda: any(cause in entry.get("cause", "") for entry in served.logs["aggregator"]))
    assert ask(client, what_if=True)["probability"].notna().all()


def assert_recovers(served, client):
    """Returns the number of the next decision."""

    def decides():
        try:
            return is_healthy(served) and int(ask(client)["decision"][0])
        except StateError:
            return False

    number = eventually(decides)
    assert LocalCrowd(served.crowd).explain(decision=number) and not client.status().notes
    assert query(served.crowd, "PRAGMA integrity_check") == [("ok",)]
    return number


def test_backups_under_traffic_hold_all_that_was_acknowledged(served, tmp_path, wocbots):
    async def by_asyncio(out):
        async with AsyncClient(served.address) as client:
            await client.backup(out)

    takers = (
        lambda out: wocbots("backup", f"grpc://{served.address}", "--out", out),
        lambda out: wocbots("backup", served.crowd, "--out", out),
        lambda out: asyncio.run(by_asyncio(out)),
    )
    with traffic(served) as numbers:
        for number, take in enumerate(takers):
            acknowledged = set(numbers)
            take(out := tmp_path / str(number))
            assert acknowledged <= set(LocalCrowd(out).decisions()["decision"])
            assert out.stat().st_mode & 0o777 == 0o600
        for out in (served.crowd, f"{served.crowd}-wal"):
            assert "never replaces" in wocbots("backup", f"grpc://{served.address}", "--out", out).error
    assert names_in(tmp_path) == ["0", "1", "2"] and not list(served.folder.glob("*draft*"))


def test_eighty_reports_at_once_are_all_counted_and_leave_others_answered(served, client):
    rows = loans(80, 2)
    client.predict(rows, id_column="id")
    stored = client.status().outcomes
    with grpc.insecure_channel(served.address) as channel:
        report = aggregator_pb2_grpc.AggregatorServiceStub(channel).ReportOutcomes
        requests = [
            aggregator_pb2.ReportOutcomesRequest(ids=[each], positive=[label])
            for each, label in zip(rows["id"], labels(rows).tolist(), strict=True)
        ]
        reports = [report.future(each, timeout=120) for each in requests]
        while not all(each.done() for each in reports):
            assert ask(client)["decision"][0] and client.status().members
    assert sum(each.result().new for each in reports) == 80
    assert client.status().members[0].record.outcomes == stored + 80


def test_an_id_with_spaces_in_a_packed_batch_is_the_same_id_everywhere(served, client):
    batch = replace(batch_of(loans(1, 3), client.describe(), "id")[0], ids=["padded  "])
    with grpc.insecure_channel(served.address) as channel:
        stub = aggregator_pb2_grpc.AggregatorServiceStub(channel)
        stub.PredictBatch(aggregator_pb2.PredictBatchRequest(batch=pack_batch(batch)))
        assert stub.ReportOutcomes(aggregator_pb2.ReportOutcomesRequest(ids=[" padded"], positive=[True])).new
    assert client.explain("padded ").id == LocalCrowd(served.crowd).explain("padded ").id == "padded"
    assert client.forget("padded  ").decisions == 1
    eventually(lambda: served.entries("aggregator", "ids forgotten"))
    assert "padded" not in str(served.logs)


def test_a_replaced_file_is_not_served_until_a_restore_and_then_no_number_repeats(
    served, client, tmp_path, wocbots
):
    client.backup(copy := tmp_path / "copy")
    (last,) = ask(client)["decision"]
    assert "Stop that first" in wocbots("restore", copy, "--to", served.crowd).error
    served.crowd.rename(tmp_path / "away")
    shutil.copyfile(copy, served.crowd)
    with pytest.raises(StateError, match="wocbots restore"):
        ask(client)
    assert_unhealthy(served, client, wocbots, "Stop the aggregator")
    served.kill("aggregator")
    (tmp_path / "away").replace(served.crowd)
    assert wocbots("restore", copy, "--to", served.crowd).ok
    served.restart("aggregator")
    served.wait_for("agent-01")
    assert assert_recovers(served, client) == last + 1


def test_writes_that_fail_fail_health_until_they_work_again(served, client, wocbots):
    process, unlimited = served.running["aggregator"].process.pid, resource.RLIM_INFINITY
    (last,) = ask(client)["decision"]
    resource.prlimit(process, resource.RLIMIT_FSIZE, (1, unlimited))
    try:
        with pytest.raises(StateError, match="disk I/O error"):
            ask(client)
        assert_unhealthy(served, client, wocbots, "disk I/O error")
    finally:
        resource.prlimit(process, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert assert_recovers(served, client) == last + 1


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", tmp_path]).returncode:
        pytest.skip("this user can't mount a small disk")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_fails_health_and_backups_until_there_is_room(served, small_disk, wocbots):
    with Cluster(small_disk, tls=False) as cluster, cluster.client() as client:
        trained().save(cluster.crowd)
        cluster.serve_aggregator()
        cluster.serve("node", "agent", f"--crowd={cluster.crowd}", f"--join={cluster.address}")
        cluster.wait_for("agent-01")
        (filler := small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        with pytest.raises(StateError, match="disk is full"):
            ask(client, 500)
        assert_unhealthy(cluster, client, wocbots, "is full")
        files = names_in(small_disk)
        for source in (served.crowd, f"grpc://{served.address}", f"grpc://{cluster.address}"):
            assert "No backup was made" in wocbots("backup", source, "--out", small_disk / "copy").error
        assert names_in(small_disk) == files
        filler.unlink()
        assert assert_recovers(cluster, client) == 1
