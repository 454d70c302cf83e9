"""`wocbots demo` and `wocbots up`, which start processes and must leave none behind."""

import re
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from tests.cluster import eventually
from tests.docs.manual import ROOT
from tests.samples import loans, trained
from wocbots import Client

WOCBOTS = [sys.executable, "-m", "wocbots_cli"]


@pytest.fixture
def path(tmp_path):
    trained(agents=2).save(tmp_path / "loans.crowd")
    return tmp_path / "loans.crowd"


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return eventually(lambda: all(map(gone, processes)))


def test_the_demo_asks_three_private_parties_and_then_two_and_stops_every_process():
    """It is the README's `make demo`, in the environment that is running the tests."""
    command = "make", "demo", f"--directory={ROOT}", "--silent", "--old-file=install", f"VENV={sys.prefix}"
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        next(line for line in demo.stderr if line.startswith("Training"))
        (program,) = demo.children()
        children = program.children()
        printed = demo.communicate()[0]
    whole, two, guess = map(int, re.findall(r"^  [a-z].* (\d+)%$", printed, re.MULTILINE))
    assert demo.returncode == 0 and whole > guess + 3 and 60 < two < whole
    assert "absent: shop (not connected)" in printed and "ε = 4.00" in printed
    assert len(children) == 4 and all_gone(children)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_up_serves_a_crowd_and_leaves_no_process_however_it_ends(path, ending):
    with psutil.Popen([*WOCBOTS, "up", path, "--port=0"], stdout=subprocess.PIPE, text=True) as up:
        try:
            with Client(re.search(r"grpc://\S+", up.stdout.readline())[0]) as client:
                assert not client.predict(loans(20, 1))["absent"].any()
            children = up.children()
        finally:
            up.send_signal(ending)
    assert len(children) == 4 and all_gone(children)
    assert up.returncode == (0 if ending == signal.SIGINT else -ending)
    assert list(path.parent.iterdir()) == [path]


def test_up_restarts_an_agent_that_dies_ever_more_slowly_but_not_one_that_was_removed(path):
    def node(name):
        return eventually(lambda: [each for each in up.children() if f"--name={name}" in each.cmdline()])[0]

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([*WOCBOTS, "up", path, "--port=0"], **pipes) as up:
        try:
            with Client(re.search(r"grpc://\S+", up.stdout.readline())[0]) as client:
                before = client.predict(loans(20, 1), what_if=True)
                for delay in (1, 2):
                    node("agent-01").kill()
                    said = f"agent-01 has stopped, with status -9. Restarting it in {delay} s.\n"
                    assert up.stderr.readline() == said
                eventually(lambda: client.predict(loans(20, 1), what_if=True).equals(before))
                client.remove("agent-02")
                assert re.match("agent-02 has stopped.*so it stays stopped", up.stderr.readline())
                children = up.children()
        finally:
            up.terminate()
    assert len(children) == 3 and all_gone(children)


def test_a_port_in_use_gets_one_message(path):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder:
        result = subprocess.run(
            [*WOCBOTS, "up", path, f"--port={holder.getsockname()[1]}"], capture_output=True, text=True
        )
    assert result.returncode == 1 and re.fullmatch(
        r"Error: Can't listen on \S+ the port is in use.*\n", result.stderr
    )
