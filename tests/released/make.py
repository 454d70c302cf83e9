"""Write a release's files, and record its answers. Copy this folder into a checkout of the release, and there run:

    python -m tests.released.make files
    python -m tests.released.make answers

The files stand for users' files, so never make them again with later code. The second step also puts to earlier
releases' files each question that has no answer yet. This script suits the latest release only.
`small.crowd` is older than a6fb605: two agents fitted to `loans(60)`, with outcomes of `loans(3, 1)`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tests.cluster import eventually
from tests.released.play_studies import play_studies
from tests.released.questions import (
    FORGOTTEN,
    RELEASES,
    REVOKED_SERIAL,
    SHUT_OUT,
    Source,
    ask_crowd,
    ask_served,
    ask_study,
    serving,
    wocbots,
)
from tests.samples import loans

LATEST = RELEASES[-1]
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
OWN_REASONS = 'age = { positive = "Young", negative = "Mature" }'
BANK_REASONS = 'income = "Spending beside income"\nspend = "Spending beside income"\n'
# These differ from run to run, or are wording that may be improved.
UNRECORDED = {"address", "certificate", "certificates", "data_age", "ids_listed"}
UNRECORDED |= {"notes", "data_notes", "warnings", "conclusion"}


def write_tables():
    """With over a hundred postcodes that repeat, the column gets a target encoding."""
    frames = {"train": loans(220), "first": loans(4, 1), "second": loans(4, 2), "new": loans(12, 3)}
    for name, frame in frames.items():
        frame["postcode"] = [f"P{row % 110:03}" for row in range(len(frame))]
        year = 2023 if name == "train" else 2024
        frame["applied"] = [f"{year}-{row % 12 + 1:02}-15" for row in range(len(frame))]
        frame.to_csv(f"{name}.csv", index=False)
    frames["new"][:6].to_csv("known.csv", index=False)
    everyone = pd.concat(frames.values(), ignore_index=True)
    earlier = everyone.assign(reported="2022-12-01")
    later = everyone.assign(reported="2024-06-01", score=everyone["score"] + everyone["noise"] - 0.5)
    tables = {
        "bank": everyone.loc[everyone.index % 5 > 0, ["id", "income", "spend"]],
        "branch": everyone[["id", "job", "joined", "visits"]],
        "bureau": pd.concat([earlier, later])[["id", "reported", "score"]].round(3),
    }
    for party, table in tables.items():
        Path("served", party).mkdir(parents=True)
        table.to_csv(f"served/{party}/{party}.csv", index=False)
    Path("served/bank/reasons.toml").write_text(BANK_REASONS)
    for name, text in {"agents": AGENTS, "floors": FLOORS, "own": OWN_REASONS}.items():
        Path(f"{name}.toml").write_text(text)


def make_crowds():
    paper = "--rules=paper", "--epochs=30", "--steps=25"
    for name, flags in {
        "default": ["--epochs=200", "--costs=2:1", "--reasons=own.toml"],
        "paper": paper,
        "swarm": [*paper, "--vote=swarm"],
    }.items():
        crowd, cast = f"{name}.crowd", ["--agents-file=agents.toml", "--arena=floors.toml"]
        wocbots("fit", "train.csv", *LABELS, *cast, *flags, f"--out={crowd}")
        wocbots("outcomes", crowd, "first.csv")
        if name != "swarm":
            wocbots("add", crowd, "train.csv", "--agent=visits,score", "--trait=hidden=4")
        wocbots("outcomes", crowd, "second.csv")
        if name == "paper":
            wocbots("remove", crowd, "agent-04")


def make_served():
    with serving(LATEST, Path("served")) as cluster:
        source = Source.of(cluster)
        training = "train", "train.csv", *LABELS, "--time=applied", "--own=age", "--reasons=own.toml"
        source.run(*training, "--threshold=0.4", "--epsilon=8")
        source.predict("--request-id=first", "--reasons=3", table="first.csv")
        source.run("outcomes", "first.csv")
        source.predict(table="known.csv")
        cluster.kill("branch")
        eventually(lambda: cluster.states()["branch"].state == "awaited")
        source.predict("--request-id=second", "--reasons=3", table="second.csv")
        cluster.restart("branch")
        cluster.wait_for("branch")
        source.run("outcomes", "second.csv")
        source.run(*training, "--candidate", "--epsilon=3")
        source.run("forget", FORGOTTEN, "c0-000007")
        source.run("certs revoke", REVOKED_SERIAL)
        source.run("certs shut-out", SHUT_OUT)
    bank = pd.read_csv("served/bank/bank.csv")
    bank.assign(income=(bank["income"] * 1000).round()).to_csv("served/bank/bank.csv", index=False)


def make_files():
    os.environ["LOGNAME"] = "analyst"  # a change to a file bears the user's login
    (scratch := Path("/tmp/lender")).mkdir()  # a last good copy stores its source's whole path
    with chdir(scratch):
        write_tables()
        make_served()
        make_crowds()
        play_studies()
        needless = "*.lock", "certs", "agents.toml", "floors.toml", "own.toml", "known.csv"
        shutil.copytree(".", LATEST.folder, ignore=shutil.ignore_patterns(*needless))
    shutil.rmtree(scratch)


@contextmanager
def in_a_copy_of(release):
    with TemporaryDirectory() as scratch, chdir(shutil.copytree(release.folder, Path(scratch, "copy"))):
        yield


def record_answers():
    for release in RELEASES:
        with in_a_copy_of(release):
            answers = {name: ask_crowd(name) for name in release.names("crowd")}
            answers |= {name: ask_study(name) for name in release.names("study")}
            with serving(release, Path("served")) as cluster:
                answers["served"] = ask_served(release, cluster)
        (folder := release.folder / "answers" / LATEST.commit).mkdir(parents=True)
        for name, answer in answers.items():
            answered = set().union(*release.answers(name).values())
            if new := {question: answer[question] for question in answer if question not in answered}:
                (folder / f"{name}.json").write_text(with_a_line_for_each_row(lasting(new)))


def lasting(answer):
    if isinstance(answer, dict):
        return {key: lasting(value) for key, value in answer.items() if key not in UNRECORDED}
    return [lasting(each) for each in answer] if isinstance(answer, list) else answer


def with_a_line_for_each_row(answer):
    flat = r"\{[^{}\[\]]*\}|\[[^{}\[\]]{0,200}\]"
    return re.sub(flat, lambda row: re.sub(r"\n *", " ", row[0]), json.dumps(answer, indent=1)) + "\n"


if __name__ == "__main__":
    if not subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).startswith(LATEST.commit):
        sys.exit(f"Run this in a checkout of {LATEST.commit}, or add a release to questions.py.")
    {"files": make_files, "answers": record_answers}[sys.argv[1]]()
