"""A reader who follows a page of the manual: saves its files, runs its commands, and compares their output."""

import os
import re
import shlex
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, chdir, closing, nullcontext
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.cluster import NO_CEILING, NO_NOISE, eventually, free_address
from tests.docs.manual import ROOT, blocks, commands_in
from tests.processes.forking import ForkedProcess
from wocbots import Client
from wocbots.errors import UnreachableError
from wocbots_cli.main import run

PORTS = "50051", "50052", "50053", "50055", "50056", "8000", "8080", "8081"
DEFAULT_FLAGS = {
    "AGGREGATOR_LISTEN": "50051",
    "GAME_LISTEN": "50055",
    "GAME_WEB": "8000",
    "BOT_LISTEN": "50056",
    "BOT_GAME": "50055",
}
# A Python program that needs no more of a shell than variables, and a file for its log.
SIMPLE = re.compile(r"(wocbots|python) ([^<>|;&*(]*?)(?: 2> (\S+))? *")


def without_figures(text):
    """A curve that is drawn in block characters is a figure too."""
    return " ".join(re.sub(r"[-+]?\d[\d,.e-]*|[▁-█]+", "0", text).split())


class Reader(ExitStack):
    """Jobs and scripts are real processes. Any other `wocbots` command that needs no shell runs in this one.

    The noise has no seed, so trainings get the least of it, and the aggregator no ceiling, unless `with_noise`.
    `labelled` saves time by training on only so many of the example's rows.
    """

    def __init__(self, folder, capfd, labelled=None, with_noise=False):
        super().__init__()
        self.folder, self.capfd, self.labelled, self.with_noise = folder, capfd, labelled, with_noise
        self.ports = {port: free_address().partition(":")[2] for port in PORTS}
        self.jobs, self.printed, self.names = {}, "", {}
        shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
        listening = {
            f"WOCBOTS_{flag}": f"127.0.0.1:{self.ports[port]}" for flag, port in DEFAULT_FLAGS.items()
        }
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.enter_context(patch.dict(os.environ, listening, PATH=path, no_proxy="127.0.0.1"))
        self.enter_context(chdir(folder))

    def follow(self, page):
        for language, block in blocks(page):
            if saved := re.match(r"# (\S+\.\w+)\n", block):
                Path(saved[1]).write_text(self.localised(block[saved.end() :]))
            elif language == "sh":
                self.run(block)
            elif language == "python":
                exec(self.localised(block), self.names)
            elif language == "sql":
                with closing(sqlite3.connect("history.db")) as history:
                    assert history.execute(block).fetchall()
            elif language == "text":
                self.compare(block)
        return self

    def compare(self, shown):
        """Check that each line that the page shows was printed, whatever its figures and its spacing."""
        for line in shown.splitlines():
            assert without_figures(line.replace("...", "")) in without_figures(self.printed), self.printed

    def run(self, block):
        for command in commands_in(unrolled(self.quickened(self.localised(block)))):
            self.run_one(command)
        if re.search(r"wocbots (up|serve agent|serve aggregator) .*&\n\Z", block.replace("\\\n", "")):
            eventually(self.has_everyone_joined, seconds=120)
        if service := re.search(r"serve (game|trainer)", block):
            eventually(lambda: is_listening(self.ports[{"game": "8000", "trainer": "50053"}[service[1]]]))
        self.printed += "".join(self.capfd.readouterr()) if self.capfd else ""

    def run_one(self, command):
        if command.endswith("&"):
            self.jobs[job := start(command[:-1])] = command
            self.callback(job.wait)
            self.callback(job.terminate)
        elif stopping := re.match(r"(kill|wait) %(\d)", command):
            job = list(self.jobs)[int(stopping[2]) - 1]
            if stopping[1] == "kill":
                job.terminate()
            job.wait()
        elif exported := re.fullmatch(r"export (\w+)=(.*)", command):
            value = subprocess.check_output(f"set -e; it={exported[2]}; echo $it", shell=True, text=True)
            os.environ[exported[1]] = value.strip()
        elif re.fullmatch(r"wocbots [^<>|;&$*]*", command):
            with patch("sys.argv", shlex.split(command, comments=True)), pytest.raises(SystemExit) as ending:
                run()
            assert not ending.value.code, command
        elif SIMPLE.fullmatch(command):
            assert start(command).wait() == 0, command
        else:
            subprocess.run(command, shell=True, check=True)

    def localised(self, text):
        text = re.sub(r"lender\.example|0\.0\.0\.0", "127.0.0.1", text)
        return re.sub(rf"(?<=[: ])({'|'.join(PORTS)})\b", lambda port: self.ports[port[1]], text)

    def quickened(self, block):
        if not self.with_noise:
            block = re.sub(r" --epsilon \S+", "", block).replace(
                "wocbots train ", f"wocbots train --epsilon {NO_NOISE} "
            )
            block = block.replace("serve aggregator", f"serve aggregator {NO_CEILING}")
        if self.labelled:
            block = re.sub(r"(?<=make_files.py \. )\d+", str(self.labelled), block)
            cut = f"sed -i {self.labelled + 1}q labels.csv loans.csv churn.csv"
            block = block.replace("parties/make_files.py .\n", f"parties/make_files.py .\n{cut}\n")
        return block

    def has_everyone_joined(self):
        running = [command for job, command in self.jobs.items() if job.poll() is None]
        certs = "certs/operator" if any("--certs" in each for each in running) else None
        try:
            with Client(f"127.0.0.1:{self.ports['50051']}", certs=certs) as client:
                members = client.status().members
        except UnreachableError:
            return False
        is_settled = all(each.state != "awaited" and "tagg" not in "".join(each.notes) for each in members)
        nodes = {node.name for each in members for node in each.nodes if node.state != "away"}
        return members and is_settled and len(nodes) >= sum(" --data " in each for each in running)


def start(command):
    if not (simple := SIMPLE.fullmatch(command)):
        return subprocess.Popen(f"exec {command}", shell=True)
    program, words, log = simple.groups()
    arguments = ["-m", "wocbots_cli"] if program == "wocbots" else []
    arguments += shlex.split(os.path.expandvars(words), comments=True)
    with Path(os.devnull).open() as nothing, Path(log).open("w") if log else nullcontext() as file:
        return ForkedProcess(arguments, os.environ, (nothing.fileno(), 1, file.fileno() if file else 2))


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", int(port)))


def unrolled(block):
    """Write out each `for NAME in PATTERN` loop, so that its commands can run in this process."""

    def each_turn(loop):
        name, pattern, body = loop.groups()
        return "\n".join(body.replace(f"${name}", str(path)) for path in sorted(Path().glob(pattern)))

    return re.sub(r"for (\w+) in (\S+); do\n +(.*)\ndone", each_turn, block)
