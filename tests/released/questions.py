"""What is asked of each release's files, in order. `make.py` records the answers, and the tests ask again.

A release's folder is named for its commit. In it, `answers/COMMIT` holds what that commit's code said of the files.
"""

import json
import sqlite3
from contextlib import closing, contextmanager, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.cluster import Cluster, eventually
from wocbots_cli.main import run


@dataclass(frozen=True, eq=False)
class Release:
    commit: str
    parties: dict[str, list[str]]  # each served party's flags
    absentee: str  # the party that is left out, and in the end stopped
    in_house: tuple[str, ...] = ()

    @property
    def folder(self):
        return Path(__file__).with_name(self.commit)

    def names(self, suffix):
        return sorted(path.stem for path in self.folder.glob(f"*.{suffix}"))

    def answers(self, name):
        """Return the recorded answers about one file, by the commit that gave them."""
        paths = sorted(self.folder.glob(f"answers/*/{name}.json"))
        return {path.parent.name: json.loads(path.read_text()) for path in paths}


FIRST = Release(
    "a6fb605",
    parties={
        "bank": ["--trait=interaction=selective:0.02", "--trait=hidden=4"],
        "bureau": ["--model=sklearn.linear_model:LogisticRegression"],
        "shop": ["--probability=risk"],  # it joined as a newcomer
    },
    absentee="shop",
)
SECOND = Release(
    "23750db",
    parties={
        "bank": ["--reasons=served/bank/reasons.toml"],  # its file is a bad export
        "branch": ["--trait=hidden=4"],
        "bureau": ["--time=reported", "--refuse=bank"],
    },
    absentee="bank",
    in_house=("branch",),
)
RELEASES = (FIRST, SECOND)
# The oldest files, for tests of migrations.
FILES, PARTIES = FIRST.folder, FIRST.parties

# Rows of first.csv and second.csv, decided before and after the agents changed.
EARLY, LATE = "c1-000001", "c2-000002"
FORGOTTEN, REVOKED_SERIAL, SHUT_OUT = "c1-000003", "3F1C9A6E52D07B84C1E5A90B7D2F6483AC50E917", "broker"


def wocbots(*arguments):
    """Run the command in this process, and return what it printed."""
    printed = StringIO()
    with (
        patch("sys.argv", ["wocbots", *arguments]),
        redirect_stdout(printed),
        pytest.raises(SystemExit) as ending,
    ):
        run()
    assert not ending.value.code, ending.value.code
    return printed.getvalue()


class Source:
    """A crowd file or an aggregator, asked through the command."""

    def __init__(self, *arguments):
        self._arguments = arguments

    @classmethod
    def of(cls, cluster):
        return cls(f"grpc://{cluster.address}", *cluster.certs("operator", "operator"))

    def run(self, command, *arguments):
        return wocbots(*command.split(), *self._arguments, *arguments)

    def ask(self, command, *arguments):
        return json.loads(self.run(command, *arguments, "--json"))

    def predict(self, *flags, table="new.csv"):
        return [json.loads(line) for line in self.run("predict", table, *flags, "--json").splitlines()]

    def explain(self, *flags):
        return self.ask("explain", "new.csv", "--row=c3-000000", *flags)


@contextmanager
def serving(release, folder):
    with Cluster(folder) as cluster:
        cluster.serve_aggregator(*(f"--in-house={party}" for party in release.in_house))
        for party, flags in release.parties.items():
            cluster.serve_party(party, *flags)
        eventually(lambda: all(is_ready(cluster, party) for party in release.parties))
        yield cluster


def is_ready(cluster, party):
    member = cluster.states().get(party)
    return member and member.state != "awaited" and all("last good copy" in note for note in member.notes)


def ask_crowd(name):
    """The current folder is a copy of the release's, as it is for the functions below."""
    crowd = f"{name}.crowd"
    stored = [EARLY] if name == "small" else [EARLY, LATE]
    return {"history": history(crowd), **ask_source(Source(crowd), stored, "agent-01")}


def ask_served(release, cluster):
    source = Source.of(cluster)
    answers = {"history": history("served/served.crowd")}
    answers |= ask_source(source, [EARLY, LATE], release.absentee)
    answers["predict again"] = source.predict("--request-id=second", "--reasons=3", table="second.csv")
    cluster.kill(release.absentee)
    eventually(lambda: cluster.states()[release.absentee].state == "awaited")
    answers["predict with a party away"] = source.predict("--reasons=3")
    answers["explain with a party away"] = source.explain("--reasons=3")
    return answers


def ask_source(source, stored, absentee):
    releases = source.ask("releases", "--all")
    held = [each["release"] for each in releases if not each["promotions"]]
    return {
        "status": source.ask("status"),
        "releases": releases,
        "decisions": source.ask("decisions"),
        **{f"replay {row}": source.ask("explain", f"--row={row}") for row in stored},
        "replay decision 1": source.ask("explain", "--decision=1"),
        "explain": source.explain(),
        "explain with reasons": source.explain("--reasons=3"),
        "explain without": source.explain("--reasons=3", f"--without={absentee}"),
        "predict without": source.predict(f"--without={absentee}"),
        "predict with reasons": source.predict("--what-if", "--reasons=3"),
        **{f"predict by candidate {each}": source.predict(f"--release={each}") for each in held},
        "evaluate": source.ask("evaluate", "new.csv"),
        "predict": source.predict(),
        "repeated outcomes": source.ask("outcomes", "first.csv", "--correcting"),
        "new outcomes": source.ask("outcomes", "new.csv"),
        "status after outcomes": source.ask("status"),
        "predict after outcomes": source.predict(),
    }


def ask_study(name):
    return {each: wocbots("game", each, f"{name}.study").splitlines() for each in ("export", "payments")}


def history(crowd):
    wocbots("history", crowd, "--out=history.db")
    with closing(sqlite3.connect("history.db")) as connection:
        connection.row_factory = sqlite3.Row
        tables = ("verdicts", "opinions", "agents", "changes", "reasons", "moves", "meetings")
        return {
            table: [dict(row) for row in connection.execute(f"SELECT * FROM {table}")] for table in tables
        }
