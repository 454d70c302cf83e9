"""A party's node and its commands, in a Python that has only the requirements of deploy/party/pyproject.toml."""

import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path
from unittest.mock import patch

import pytest
from packaging.requirements import Requirement

from tests.cluster import NO_NOISE, Cluster
from tests.made_up.policies import QUESTIONS, policies
from wocbots import Client, WocbotsError

ROOT = Path(__file__).parents[3]
FULL = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
SMALL = tomllib.loads((ROOT / "deploy/party/pyproject.toml").read_text())
NAMES = SMALL["tool"]["hatch"]["metadata"]["hooks"]["custom"]["requirements"]

ROWS = policies(700).eval("claimed = claims > 2").eval("costly = cost > 2000")
KNOWN, NEW = ROWS[:600], ROWS[600:]
TASKS = QUESTIONS | {"binary": {"target": "claimed"}}


def with_their_own(requirements, extras=("",)):
    """Yield each requirement's distribution, and all that it requires in turn."""
    for each in map(Requirement, requirements):
        if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in extras):
            yield (found := distribution(each.name))
            yield from with_their_own(found.requires or (), ("", *each.extras))


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """A virtual environment whose packages are links to some of this one's."""
    venv.create(folder := tmp_path_factory.mktemp("small"), symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "wocbots.pth").write_text(f"{ROOT}\n{ROOT / 'services'}\n")
    for each in with_their_own(line for line in FULL if Requirement(line).name in NAMES):
        for name in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(each.locate_file(name))
    return folder / "bin/python"


@pytest.fixture
def small(python, tmp_path):
    def run(*arguments):
        command = [python, "-m", "wocbots_cli", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.fixture(scope="module")
def cluster(python, postgres, tmp_path_factory):
    """A full aggregator, and two small nodes. One reads Parquet. The other reads a workbook, and has a database."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        ROWS[["id", "age", "area"]].to_parquet(cluster.file_of("driver"))
        with cluster.file_of("garage").open("wb") as workbook:
            ROWS[["id", "power"]].to_excel(workbook, index=False)
        cluster.serve_aggregator("--in-house=office")
        with patch.object(sys, "executable", python):
            cluster.serve_party("driver", f"--health-socket={cluster.folder / 'health'}")
            cluster.serve_party("garage", f"--state={postgres.new_schema()}")
        cluster.wait_for("driver", "garage")
        yield cluster


def client_for(cluster, question):
    return Client(cluster.address, certs=cluster.bundle("operator", "operator"), question=question)


def test_the_small_install_names_only_requirements_of_the_full_one():
    assert set(NAMES) < {Requirement(line).name for line in FULL}


@pytest.mark.parametrize("task", TASKS)
def test_small_nodes_learn_each_task_in_private_and_answer(cluster, task):
    with client_for(cluster, task) as client:
        client.train(KNOWN, id_column="id", task=task, epsilon=NO_NOISE, **TASKS[task])
        verdicts = client.predict(NEW[["id", "years"]])
    assert set(verdicts["absent"]) == {""} and verdicts["prediction"].nunique() > 1


def test_a_partys_commands_work(cluster, small, tmp_path):
    ROWS[["id", "age"]].to_csv(tmp_path / "driver.csv", index=False)
    with client_for(cluster, "binary") as client:
        client.train(KNOWN, id_column="id", epsilon=NO_NOISE, everyone=True, **TASKS["binary"])
    address, certs = f"grpc://{cluster.address}", cluster.certs("driver", "party")
    models = cluster.folder / "driver/driver.models"
    for command, expected in {
        ("certs", "request", "driver"): "driver.csr",
        ("check", "driver.csv", "--id=id"): "age",
        ("health", f"unix:{cluster.folder / 'health'}"): "joined",
        ("status", address, "--question=binary", *certs): "driver",
        ("effects", models, "--report=effects.html"): "age",
        ("asked", models): "training",
    }.items():
        done = small(*command)
        assert done.returncode == 0 and expected in done.stdout, (command, done.stderr)


@pytest.mark.parametrize(
    ("command", "missing"),
    [
        ("serve aggregator --crowd=a.crowd", "An aggregator needs the Python module opendp"),
        ("serve agent --data=a.csv --id=id --join=127.0.0.1:1 --model=a:b", "module sklearn"),
        ("spawn list", "module docker"),
    ],
)
def test_a_command_that_needs_more_says_what_to_install(small, tmp_path, command, missing):
    NEW[["id", "age"]].to_csv(tmp_path / "a.csv", index=False)
    said = small(*command.split()).stderr
    assert missing in said and "`pip install .`" in said and "Traceback" not in said


def test_an_in_house_training_says_what_to_install_and_the_party_can_leave(cluster, python, small):
    ROWS[["id", "years"]].to_csv(cluster.file_of("office"), index=False)
    with patch.object(sys, "executable", python):
        cluster.serve_party("office")
    cluster.wait_for("office")
    with client_for(cluster, "in-house") as client, pytest.raises(WocbotsError) as refusal:
        client.train(KNOWN, id_column="id", target="costly", epsilon=NO_NOISE)
    assert "has left" in small("leave", f"grpc://{cluster.address}", *cluster.certs("office", "party")).stdout
    assert "office" in str(refusal.value) and "needs the Python module torch" in str(refusal.value)
