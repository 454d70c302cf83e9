"""What we say that we need agrees with what we pin and install."""

import re
import sqlite3
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wocbots.errors import StorageError
from wocbots.store.schema import CROWD_FILE

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
RANGES = {canonicalize_name(each.name): each.specifier for each in map(Requirement, PROJECT["dependencies"])}
PINS = {
    canonicalize_name(name): version
    for name, version in re.findall(r"^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
}


def test_every_dependency_is_a_range_that_holds_its_pin():
    assert [name for name, versions in RANGES.items() if PINS[name] not in versions] == []
    assert [
        name for name, versions in RANGES.items() if ">=" not in {each.operator for each in versions}
    ] == []


def test_the_ranges_take_the_cpu_build_of_torch_and_no_statsmodels_that_fails_to_load():
    assert f"{PINS['torch']}+cpu" in RANGES["torch"]
    assert "2.11.0" in RANGES["torch"]  # the last with a wheel for macOS before 14
    assert "0.14.5" not in RANGES["statsmodels"]


@pytest.mark.parametrize("script", ["Makefile", ".ci/deploy", "deploy/Dockerfile"])
def test_whatever_installs_our_dependencies_takes_the_pins(script):
    lines = (ROOT / script).read_text().replace("\\\n", "").replace("&&", "\n").splitlines()
    installs = [
        line for line in lines if re.search(r"pip (install|download)", line) and "--no-deps" not in line
    ]
    assert installs and all(re.search(r"--constraints? constraints.txt", line) for line in installs)


@pytest.mark.parametrize(("minor", "allowed"), [(10, False), (11, True), (13, True), (14, False)])
def test_make_refuses_the_pythons_that_pip_would_before_it_installs_anything(tmp_path, minor, allowed):
    python = tmp_path / "python"  # it runs `-c` as that version, and only reports anything else
    python.write_text(
        f"#!{sys.executable} -S\nimport sys\nsys.version_info = (3, {minor}, 0)\n"
        "exec(sys.argv[2]) if sys.argv[1] == '-c' else sys.exit('went on to install')\n"
    )
    python.chmod(0o700)
    make = ["make", "install", f"PYTHON={python}", f"VENV={tmp_path / 'venv'}"]
    said = subprocess.run(make, cwd=ROOT, capture_output=True, text=True).stderr
    assert (f"3.{minor}.0" in SpecifierSet(PROJECT["requires-python"])) == allowed
    assert ("went on to install" in said, "needs Python 3.11 to 3.13" in said) == (allowed, not allowed)


def test_the_deployment_page_names_the_driver_for_the_images_build_of_torch():
    (cuda,) = re.findall(r"TORCH:-cu(\d\d)", (ROOT / "deploy/compose.yaml").read_text())
    driver = {"12": 525, "13": 580}[cuda]  # the least for each major version of CUDA
    for page in ("docs/guides/deploying/trainer.md", "deploy/Dockerfile"):
        assert f"NVIDIA driver {driver} or later" in (ROOT / page).read_text()


def test_the_swarm_page_names_the_variable_that_docker_sets_for_the_stacks_gpu():
    (kind,) = re.findall(r"kind: ([\w-]+)", (ROOT / "deploy/stack.yaml").read_text())
    page = (ROOT / "docs/guides/deploying/trainer.md").read_text()
    assert f'swarm-resource = "DOCKER_RESOURCE_{kind.upper()}"' in page and f'["{kind}=' in page


def test_an_old_sqlite_is_named_before_any_file_is_touched(tmp_path, monkeypatch):
    CROWD_FILE.open_to_write(tmp_path / "old.crowd").close()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    for name in ("old.crowd", "new.crowd"):
        with pytest.raises(StorageError, match=r"needs 3\.35 or later"):
            CROWD_FILE.open_to_write(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["old.crowd"]
