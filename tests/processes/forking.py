"""Starting Python processes in a tenth of the usual time, as forks of one that has loaded the libraries already.

Each is a whole process with its own id, environment, folder and streams, which a test can signal, freeze or kill.
A test of what a process loads, or of how long it takes to start, needs an ordinary one.
"""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

from wocbots.launch import processes

_PYTHON = sys.executable, os.environ.get("PYTHONPATH")
_start_afresh = processes.start_command
_lock = threading.Lock()


@cache
def _server():
    """Return the socket of this process's fork server, which ends when the socket closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = sys.executable, "-P", Path(__file__).with_name("fork_server.py")
        server = subprocess.Popen(command, stdin=theirs, start_new_session=True)
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours


class ForkedProcess:
    """Runs `python ARGUMENTS`, which are a script or -m and a module. It has those parts of Popen that tests use."""

    def __init__(self, arguments, env, streams):
        self.args, self.returncode = list(map(str, arguments)), None
        self._ended = threading.Event()
        order = json.dumps({"arguments": self.args, "env": dict(env), "folder": str(Path.cwd())})
        reading, writing = os.pipe()
        with _lock:
            socket.send_fds(_server(), [order.encode()], [*streams, writing])
        os.close(writing)
        report = os.fdopen(reading)
        self.pid = int(report.readline())
        threading.Thread(target=self._await_end, args=(report,), daemon=True).start()

    def _await_end(self, report):
        with report:
            self.returncode = int(report.readline())
        self._ended.set()

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        if not self._ended.wait(timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _start_forked(words, env):
    if (sys.executable, env.get("PYTHONPATH")) != _PYTHON:  # a fork could not take up either change
        return _start_afresh(words, env)
    (stdin, to_stdin), (from_stderr, stderr) = os.pipe(), os.pipe()
    process = ForkedProcess(["-m", "wocbots_cli", *words], env, (stdin, 1, stderr))
    os.close(stdin), os.close(stderr)
    process.stdin, process.stderr = os.fdopen(to_stdin, "w"), os.fdopen(from_stderr, errors="replace")
    return process


@contextmanager
def forked_services(is_on=True):
    """Within this block, every service that `Processes` or a `Cluster` starts is a fork, or else none is."""
    with patch.object(processes, "start_command", _start_forked if is_on else _start_afresh):
        yield
