"""Two questions in one crowd file."""

import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.main import get_command

from tests.consortium import Consortium
from tests.samples import loans
from wocbots import CrowdClassifier
from wocbots.client.local import LocalCrowd
from wocbots.party.hosted_agents import agents_from
from wocbots.store.for_nodes import copy_for_node
from wocbots_cli.main import app

ROWS = loans(500).dropna()
ROWS["big"] = (ROWS["spend"] > 0).astype(int)
FIT = "fit", "known.csv", "--id=id", "--epochs=5", "--out=served.crowd"


@pytest.fixture
def second_fit(wocbots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS[:300].to_csv("known.csv", index=False)
    ROWS[300:].to_csv("new.csv", index=False)
    wocbots(*FIT, "--target=default", "--agent=score")
    return wocbots(*FIT, "--target=big", "--agent=spend", "--agent=age", "--question=spender")


def test_the_commands_about_one_question_take_the_flag_and_no_others_do():
    commands = get_command(app).commands
    taking = {name for name in commands if any("--question" in each.opts for each in commands[name].params)}
    changing = {"fit", "add", "train", "remove", "promote", "outcomes"}
    asking = {"predict", "explain", "evaluate", "status", "decisions", "releases", "history"}
    asking |= {"monitor", "effects"}
    assert taking - {"panel"} == changing | asking  # a panel's is a column of its table


def test_each_command_works_on_the_question_that_it_names(second_fit, wocbots):
    def printed(name, *arguments):
        return json.loads(wocbots(name, "served.crowd", *arguments, "--question=spender", "--json").out)

    assert 'started the question "spender", beside "default"' in second_fit.notes
    wocbots("predict", "served.crowd", "new.csv", "--question=spender", "--out=verdicts.csv")
    assert roc_auc_score(ROWS["big"][300:], pd.read_csv("verdicts.csv")["probability"]) > 0.9
    assert printed("add", "known.csv", "--agent=income")["release"] == 3
    assert printed("outcomes", "new.csv")["new"] == len(ROWS) - 300
    assert wocbots("remove", "served.crowd", "agent-02", "--question=spender").ok
    assert [each["release"] for each in printed("releases")] == [2, 3, 4, 5]
    compared = wocbots("evaluate", "served.crowd", "new.csv", "--release=2")
    assert "release 5 (live)" in compared.out
    assert 'Release 2 of "spender" is live' in wocbots("promote", "served.crowd", 2).out
    assert [(each["name"], each["release"]) for each in printed("status")["questions"]] == [
        ("default", 1),
        ("spender", 2),
    ]
    assert wocbots("history", "served.crowd", "--out=h.db", "--question=spender", "--last=3").ok
    assert "holds no verdicts" in wocbots("history", "served.crowd", "--out=first.db").error
    assert CrowdClassifier.load("served.crowd", "spender").crowd_.labels.target == "big"

    assert '"spendr" was not started' in wocbots(*FIT, "--target=big", "--question=spendr").error
    assert 'Did you mean "spender"?' in wocbots("status", "served.crowd", "--question=spendr").error
    assert "blank" in wocbots("predict", "served.crowd", "new.csv", "--question=").error


def test_one_node_serves_the_stored_agents_of_both(second_fit, tmp_path):
    with copy_for_node(Path("served.crowd"), ()) as copy:
        node = agents_from(copy, ())
    rows = ROWS[300:]
    expected = [LocalCrowd(Path("served.crowd"), name).predict(rows) for name in (None, "spender")]
    with Consortium(tmp_path) as consortium:
        consortium.serve_aggregator()
        consortium.serve("node", lambda: node, "service")
        for name, in_file, agents in zip(("", "spender"), expected, (1, 2), strict=True):
            client = consortium.client(question=name)
            assert client.predict(rows)["probability"].tolist() == pytest.approx(
                in_file["probability"], abs=1e-6
            )
            assert len(client.status().members) == agents
