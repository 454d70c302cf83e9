"""What is asked of each released file, in order. `make.py` records the release's answers, and the tests ask again."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

FILES = Path(__file__).with_name("files")
ANSWERS = Path(__file__).with_name("answers")

CROWDS = ("default", "small", "paper", "swarm")
STUDIES = ("weather", "questions")
PARTIES = {
    "bank": ["--trait=interaction=selective:0.02", "--trait=hidden=4"],
    "bureau": ["--model=sklearn.linear_model:LogisticRegression"],
    "shop": ["--probability=risk"],  # it joined as a newcomer
}
# Rows of first.csv and second.csv, decided before and after the agents changed.
EARLY, LATE = "c1-000001", "c2-000002"


def ask_crowd(run, name):
    """`run` takes a command's arguments and returns its output. The current folder is a copy of `FILES`."""
    crowd = f"{name}.crowd"
    stored = [EARLY] if name == "small" else [EARLY, LATE]
    return {"history": history(run, crowd), **ask_source(run, crowd, stored, "agent-01")}


def ask_parties(run, aggregator):
    answers = {"history": history(run, "served/served.crowd")}
    return answers | ask_source(run, aggregator, [EARLY, LATE], "shop")


def ask_source(run, source, stored, agent):
    def ask(command, *arguments):
        return json.loads(run(command, source, *arguments, "--json"))

    def predict(*flags):
        return [json.loads(line) for line in run("predict", source, "new.csv", *flags, "--json").splitlines()]

    return {
        "status": ask("status"),
        **{f"replay {row}": ask("explain", f"--row={row}") for row in stored},
        "explain": ask("explain", "new.csv", "--row=c3-000000"),
        "predict without": predict(f"--without={agent}"),
        "evaluate": ask("evaluate", "new.csv"),
        "predict": predict(),
        "repeated outcomes": ask("outcomes", "first.csv", "--correcting"),
        "new outcomes": ask("outcomes", "new.csv"),
        "status after outcomes": ask("status"),
        "predict after outcomes": predict(),
    }


def ask_study(run, name):
    return {command: run("game", command, f"{name}.study").splitlines() for command in ("export", "payments")}


def history(run, crowd):
    run("history", crowd, "--out=history.db")
    with closing(sqlite3.connect("history.db")) as connection:
        connection.row_factory = sqlite3.Row
        tables = ("verdicts", "opinions", "agents", "changes", "moves", "meetings")
        return {
            table: [dict(row) for row in connection.execute(f"SELECT * FROM {table}")] for table in tables
        }
