"""Make the files in `files/` with a released wocbots, and record in `answers/` what it says of them.

    python -m tests.released.make RELEASE/.venv/bin/wocbots

The committed ones are from commit a6fb605. They stand for users' files, so never make them again with later code.
`small.crowd` is older than that, and not made here: two agents fitted to `loans(60)`, with outcomes of `loans(3, 1)`.
"""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, chdir, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tests.cluster import eventually, free_address
from tests.released.questions import (
    ANSWERS,
    CROWDS,
    FILES,
    PARTIES,
    STUDIES,
    ask_crowd,
    ask_parties,
    ask_study,
)
from tests.samples import loans

LABELS = "--id=id", "--target=default", "--seed=0"
AGENTS = """
hidden = [3]
[[agent]]
columns = ["age", "job", "joined"]
[[agent]]
columns = ["score", "income", "spend"]
interaction = "selective:0.01"
[[agent]]
columns = ["postcode"]
movement = "follow:agent-01"
[[agent]]
columns = ["noise"]
"""
FLOORS = """
room = [{ name = "hall", width = 3, depth = 2 }, { name = "loft", width = 2, depth = 2, floor = 1 }]
stairs = [{ between = [[0, 0, 0], [0, 0, 1]] }]
"""


def run(wocbots, *arguments):
    return subprocess.run([wocbots, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def write_tables():
    """With over a hundred postcodes that repeat, the column gets a target encoding."""
    frames = {"train": loans(270), "first": loans(4, 1), "second": loans(4, 2), "new": loans(12, 3)}
    for name, frame in frames.items():
        frame["postcode"] = [f"P{row % 110:03}" for row in range(len(frame))]
        frame.to_csv(f"{name}.csv", index=False)
    everyone = pd.concat(frames.values())
    everyone["risk"] = (1 / (1 + np.exp((everyone["age"] - 30) / 40))).round(3)
    columns = {
        "bank": ["score", "income", "spend"],
        "bureau": ["job", "joined"],
        "shop": ["risk"],
        "telco": ["visits", "noise"],
    }
    for party, own in columns.items():
        Path("served", party).mkdir(parents=True)
        held = everyone[np.arange(len(everyone)) % 5 > 0] if party == "shop" else everyone
        held[["id", *own]].to_csv(f"served/{party}/{party}.csv", index=False)


def make_crowds(wocbots):
    Path("agents.toml").write_text(AGENTS)
    Path("floors.toml").write_text(FLOORS)
    paper = "--rules=paper", "--epochs=30", "--steps=25"
    for name, flags in {
        "default": ["--epochs=200"],
        "paper": paper,
        "swarm": [*paper, "--vote=swarm"],
    }.items():
        crowd, cast = f"{name}.crowd", ["--agents-file=agents.toml", "--arena=floors.toml"]
        wocbots("fit", "train.csv", *LABELS, *cast, *flags, f"--out={crowd}")
        wocbots("outcomes", crowd, "first.csv")
        if name != "swarm":
            wocbots("add", crowd, "train.csv", "--agent=visits,score", "--trait=hidden=4")
        wocbots("outcomes", crowd, "second.csv")
        if name == "default":
            wocbots("remove", crowd, "agent-04")


@contextmanager
def serving(program):
    """Gives an aggregator's address, and a function that starts a party and waits for it."""
    address = free_address()
    with ExitStack() as stack:

        def serve(*arguments):
            process = subprocess.Popen([program, "serve", *arguments, "--log-level=error"])
            stack.callback(process.wait)
            stack.callback(process.terminate)

        def ready():
            status = subprocess.run([program, "status", f"grpc://{address}", "--json"], capture_output=True)
            members = json.loads(status.stdout or "{}").get("members", [])
            return {each["name"] for each in members if each["state"] != "awaited" and not each["notes"]}

        def join(*parties):
            for party in parties:
                own = f"--data=served/{party}/{party}.csv", "--id=id", *PARTIES.get(party, [])
                serve("agent", *own, f"--join={address}")
            eventually(lambda: ready() >= set(parties))

        serve("aggregator", "--crowd=served/served.crowd", f"--listen={address}")
        yield f"grpc://{address}", join


def make_served(program):
    wocbots = partial(run, program)
    with serving(program) as (aggregator, join):
        for parties, rows in ((["bank", "bureau", "telco"], "first.csv"), (["shop"], "second.csv")):
            join(*parties)
            wocbots("train", aggregator, "train.csv", *LABELS[: 2 if parties == ["shop"] else 3])
            wocbots("predict", aggregator, rows)
            wocbots("outcomes", aggregator, rows)
        wocbots("remove", aggregator, "telco")


def make_files(program):
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_tables()
        make_crowds(partial(run, program))
        make_served(program)
        run(program.with_name("python"), "-P", Path(__file__).with_name("play_studies.py"))
        shutil.copytree(".", FILES, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.lock", "*.toml"))


def record_answers(program):
    wocbots = partial(run, program)
    with TemporaryDirectory() as scratch, chdir(shutil.copytree(FILES, Path(scratch, "files"))):
        answers = {name: ask_crowd(wocbots, name) for name in CROWDS}
        answers |= {name: ask_study(wocbots, name) for name in STUDIES}
        with serving(program) as (aggregator, join):
            join(*PARTIES)
            answers["served"] = ask_parties(wocbots, aggregator)
    for name in ("default", "paper", "served"):
        assert any(meeting["declined"] for meeting in answers[name]["history"]["meetings"]), name
    ANSWERS.mkdir(exist_ok=True)
    for name, answer in answers.items():
        (ANSWERS / f"{name}.json").write_text(with_a_line_for_each_row(answer))


def with_a_line_for_each_row(answer):
    flat = r"\{[^{}\[\]]*\}"
    return re.sub(flat, lambda row: re.sub(r"\n *", " ", row[0]), json.dumps(answer, indent=1)) + "\n"


if __name__ == "__main__":
    released = Path(sys.argv[1]).absolute()
    make_files(released)
    record_answers(released)
