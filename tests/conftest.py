import gc
import os
import shutil
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import typer.main
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright

# Found by the processes that tests start too. Two test workers with a thread each fill two cores.
PLUGINS = str(Path(__file__).parent / "plugins")
sys.path.append(PLUGINS)
os.environ["PYTHONPATH"] = PLUGINS
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Each window would load two hidden pages for its address bar, which doubles its cost. Chromium heeds only
# the last such flag, so ours repeats those of Playwright's that keep tests steady and off the network.
UNWANTED_FEATURES = """
WebUIOmniboxPopup WebUIOmniboxAimPopup AimEnabled AvoidCorsURLLoaderRestartOnRedirect
AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose HttpsFirstBalancedModeAutoEnable
HttpsUpgrades LensOverlay MediaRouter NetworkTimeServiceQuerying OptimizationHints PaintHolding
PreconnectToSearch ThirdPartyStoragePartitioning
"""
CHROMIUM_FLAGS = ["--disable-gpu", f"--disable-features={','.join(UNWANTED_FEATURES.split())}"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis would also draw the constants of our loaded modules, so its examples would depend on the earlier tests.
patch("hypothesis.internal.conjecture.providers.is_local_module_file", lambda file: False).start()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        is_costly = {"browser", "postgres"} & set(item.fixturenames) or item.nodeid.startswith("tests/e2e/")
        if is_costly and not item.get_closest_marker("quick"):
            item.add_marker("slow")


def pytest_collection():
    gc.disable()  # since nearly all that is imported stays


def pytest_collection_finish():
    """Manage memory as a service does."""
    from wocbots.rpc.runtime import YOUNG_OBJECTS, keep_freed_memory

    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
    gc.enable()
    keep_freed_memory()


@pytest.fixture(scope="module", autouse=True)
def earlier_objects_frozen():
    """Without this, each full collection would go through every library and cached crowd that is loaded by now."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def one_core():
    """Heavy work in this process neither starts workers nor pauses, which it would otherwise decide by the clock."""
    from wocbots import cores

    with patch.dict(os.environ, LOKY_MAX_CPU_COUNT="1"):
        cores.usable_cores()  # which is cached, while the processes that tests start use every core
    cores.GAP_SECONDS = 0


@pytest.fixture(scope="session", autouse=True)
def commands_built_once():
    """Typer would build every command's flags again for each call, which often takes longer than the command."""
    built = cache(typer.main.get_command)
    with patch("typer.main.get_command", built), patch("typer.testing._get_command", built):
        yield


@pytest.fixture
def caplog(caplog):
    """The usual one, with none of what the tasks of earlier tests log when they are collected."""
    gc.collect()
    return caplog


@pytest.fixture(scope="module")
def quick_matching():
    """For a module whose consortium matches many ids, and which tests something else."""
    from tests.shortcuts import ids_hashed

    with ids_hashed():
        yield


@pytest.fixture(scope="module")
def quick_cryptography(quick_matching):
    """For a module whose consortium trains with hidden labels, and which tests neither the matching nor the hiding."""
    from tests.shortcuts import labels_unencrypted

    with labels_unencrypted():
        yield


@pytest.fixture
def quick_sums():
    """For one test that trains with hidden labels, in a module whose other tests need the real encryption."""
    from tests.shortcuts import labels_unencrypted

    with labels_unencrypted():
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not os.environ.get("WOCBOTS_DATA"):
        pytest.skip("WOCBOTS_DATA does not name a folder of real data")
    return Path(os.environ["WOCBOTS_DATA"]).resolve()


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """One PostgreSQL server for the session, with its password in PGPASSFILE. A test that stops it starts it again."""
    from tests.postgres import PASSWORD, running_postgres

    with running_postgres() as server, pytest.MonkeyPatch.context() as patch:
        (passwords := tmp_path_factory.mktemp("postgres") / "pgpass").touch(0o600)
        passwords.write_text(f"{server.address}:*:*:{PASSWORD}")
        patch.setenv("PGPASSFILE", str(passwords))
        yield server


@pytest.fixture
def postgres_url(postgres):
    """The URL, as text, of an empty schema. A test that uses it is slow, unless it is marked `quick`."""
    return postgres.new_schema()


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def new_location(request, tmp_path):
    """Gives places with nothing in them yet. A test that uses it runs once for each kind of store."""
    from wocbots.store.location import locate

    def new(name="loans.crowd"):
        is_file = request.param == "sqlite"
        return tmp_path / name if is_file else locate(request.getfixturevalue("postgres").new_schema())

    return new


@pytest.fixture
def location(new_location):
    return new_location()


@pytest.fixture
def wocbots(monkeypatch, capsys):
    """Runs the command in this process, as a shell would see it."""
    from wocbots_cli.main import run

    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["wocbots", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            run()
        printed, code = capsys.readouterr(), ending.value.code
        error = code if isinstance(code, str) else ""
        return SimpleNamespace(ok=not code, out=printed.out, notes=printed.err, error=error)

    return call


@pytest.fixture
def command_as(wocbots, monkeypatch):
    """Runs a command on an aggregator in this process: `command_as(client, "status")`."""

    def call(client, name, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(
                "wocbots_cli.flags.connection.ConnectionFlags.client", lambda flags, address: client
            )
            return wocbots(name, "grpc://127.0.0.1:1", *arguments)

    return call


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
