"""The commands that need no service, as a user meets them."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import chdir
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.cluster import free_address
from tests.samples import loans
from wocbots import CrowdClassifier
from wocbots.access import Identity
from wocbots.rpc.security.tls import load_bundle
from wocbots_cli.main import app

EXAMPLES = Path(__file__).parents[2] / "examples"
FIT = "fit", "loans.csv", "--target=default", "--id=id", "--out=loans.crowd", "--epochs=20"
COLUMN_SETS = "--agent=age,job", "--agent=income,joined", "--agent=spend,visits"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("made")):
        loans(800).to_csv("loans.csv", index=False)
        loans(400, 1).to_csv("new.csv", index=False)
        app([*FIT, *COLUMN_SETS], standalone_mode=False)
    return folder


@pytest.fixture(autouse=True)
def folder(made, tmp_path, monkeypatch):
    monkeypatch.chdir(
        shutil.copytree(made, tmp_path, ignore=shutil.ignore_patterns("*.crowd*"), dirs_exist_ok=True)
    )


@pytest.fixture
def fitted(made, folder):
    shutil.copy(made / "loans.crowd", "loans.crowd")


def verdicts(result):
    return pd.read_csv(StringIO(result.out), dtype=str, keep_default_na=False)


def auc(wocbots, *flags):
    return json.loads(wocbots("evaluate", "loans.crowd", "new.csv", "--json", *flags).out)["scores"][
        "roc_auc"
    ]


def test_fit_shows_how_it_read_the_table_its_progress_and_scores_beside_the_base_rate(wocbots):
    frame = loans(800).assign(row=range(800), repaid=lambda each: 100.0 * (each["default"] == "no"))
    frame.loc[:6, "default"] = ""
    frame.to_csv("loans.csv", index=False)
    result = wocbots(*FIT, "--agents=3")
    for words in (
        "joined  date",
        "left out",
        'positive label is "yes"',
        "Left out 7 rows",
        '"repaid" alone gives',
        "Learning second thoughts",
    ):
        assert words in result.notes
    assert "on 793 rows" in result.out and "base rate (" in result.out and "ROC AUC" in result.out


def test_predict_writes_a_row_for_each_row_in_order(wocbots, fitted):
    table = verdicts(wocbots("predict", "loans.crowd", "new.csv"))
    assert list(table) == ["id", "prediction", "probability", "confidence", "absent"]
    assert table["id"].tolist() == loans(400, 1)["id"].tolist()
    assert table["probability"].astype(float).to_numpy() == approx(
        CrowdClassifier.load("loans.crowd").predict_proba(loans(400, 1))[:, 1]
    )
    assert (table["prediction"] == np.where(table["probability"].astype(float) >= 0.5, "yes", "no")).all()


def test_predict_writes_json_lines_with_null_for_no_verdict(wocbots, fitted):
    frame = loans(3, 1)
    pd.concat([frame, frame[["id"]][:1]]).to_csv("odd.csv", index=False)
    assert wocbots("predict", "loans.crowd", "odd.csv", "--json", "--out=told.jsonl").ok
    *decided, blank = map(json.loads, Path("told.jsonl").read_text().splitlines())
    table = verdicts(wocbots("predict", "loans.crowd", "odd.csv"))[:3]
    assert decided == table.astype({"probability": float}).to_dict("records")
    assert (blank["prediction"], blank["probability"], blank["confidence"]) == (None, None, "no verdict")


def test_ids_come_back_as_given_and_rows_are_numbered_where_there_are_none(wocbots, fitted):
    ids = ["007", "1234567890123456789", "NA", "=1+1"]
    loans(4, 1).assign(id=ids).to_csv("odd.csv", index=False)
    assert verdicts(wocbots("predict", "loans.crowd", "odd.csv"))["id"].tolist() == [*ids[:3], "'=1+1"]
    lines = wocbots("predict", "loans.crowd", "odd.csv", "--json").out.splitlines()
    assert [json.loads(line)["id"] for line in lines] == ids
    loans(3, 1).drop(columns="id").to_csv("bare.csv", index=False)
    assert verdicts(wocbots("predict", "loans.crowd", "bare.csv"))["row"].tolist() == ["1", "2", "3"]


def test_the_positive_label_and_the_threshold_can_be_chosen(wocbots):
    assert wocbots(*FIT, *COLUMN_SETS, "--positive=no").ok
    table = verdicts(wocbots("predict", "loans.crowd", "new.csv", "--threshold=0.8"))
    chance = table["probability"].astype(float)
    assert chance.mean() > 0.55 and (table["prediction"] == np.where(chance >= 0.8, "no", "yes")).all()
    assert set(table["confidence"][chance.between(0.75, 0.85)]) == {
        "low"
    }  # near the threshold, and not near 0.5
    assert set(table["confidence"][chance.between(0.45, 0.55)]) != {"low"}
    assert CrowdClassifier.load("loans.crowd").predict_proba(loans(400, 1))[:, 0] == approx(chance.to_numpy())


def test_predict_reports_unseen_categories_and_who_sat_out(wocbots, fitted):
    loans(5, 1).assign(job="astronaut", income=None, joined=None).to_csv("odd.csv", index=False)
    notes = wocbots("predict", "loans.crowd", "odd.csv").notes
    assert '5 cells of "job"' in notes and "5 of 5 rows, most often: agent-02 (blank cells)" in notes


def test_predicting_leaves_the_file_as_it_was_and_outcomes_do_not(wocbots, fitted):
    before = Path("loans.crowd").read_bytes()
    told = wocbots("predict", "loans.crowd", "new.csv").out
    assert auc(wocbots) and Path("loans.crowd").read_bytes() == before
    assert "400 new" in wocbots("outcomes", "loans.crowd", "new.csv").out
    assert "400 known already" in wocbots("outcomes", "loans.crowd", "new.csv").out
    assert wocbots("predict", "loans.crowd", "new.csv").out != told
    assert "on the latest 400 outcomes" in wocbots("status", "loans.crowd").out
    assert "400 decisions that it held are still there" in wocbots(*FIT, "--agents=2").notes


def test_evaluate_warns_of_training_rows_only_when_given_them(wocbots, fitted):
    assert "trained on 800 of these rows" in wocbots("evaluate", "loans.crowd", "loans.csv").notes
    result = wocbots("evaluate", "loans.crowd", "new.csv")
    assert (
        "trained on" not in result.notes and "balanced accuracy" in result.out and "confidence" in result.out
    )


def test_without_takes_an_agent_or_a_column_whose_cells_are_then_not_needed(wocbots, fitted):
    assert auc(wocbots, "--without=agent-01") == auc(wocbots, "--without=job") < auc(wocbots) - 0.02
    loans(5, 1).drop(columns="job").to_csv("short.csv", index=False)
    assert wocbots("predict", "loans.crowd", "short.csv", "--without=job").ok


@pytest.mark.parametrize("by_id", [True, False])
def test_add_trains_only_the_newcomer(wocbots, by_id):
    def models():
        with sqlite3.connect("loans.crowd") as connection:
            return connection.execute(
                "SELECT * FROM models JOIN hearings USING (version) ORDER BY agent"
            ).fetchall()

    assert wocbots(*(each for each in FIT if by_id or each != "--id=id"), *COLUMN_SETS).ok
    before, score = models(), auc(wocbots)
    extra = loans(800)[["id", "score"]].sample(frac=0.9, random_state=0) if by_id else loans(800)
    extra.to_csv("extra.csv", index=False)
    assert "Trained agent-04" in wocbots("add", "loans.crowd", "extra.csv", "--agent=score").out
    assert models()[:3] == before and auc(wocbots) > score + 0.02
    assert wocbots("remove", "loans.crowd", "agent-04").ok and auc(wocbots) == approx(score, abs=1e-3)


def test_explain_gives_the_row_asked_for_as_text_and_as_json(wocbots, fitted):
    story = json.loads(wocbots("explain", "loans.crowd", "new.csv", "--row=c1-000007", "--json").out)
    assert story["probability"] == approx(
        float(verdicts(wocbots("predict", "loans.crowd", "new.csv"))["probability"][7])
    )
    text = wocbots("explain", "loans.crowd", "new.csv", "--row=c1-000007").out
    assert (
        text.startswith("Row c1-000007: default is")
        and "Who heard whom:" in text
        and f"{story['agents'][0]['share']:+.3f}" in text
    )


@pytest.mark.parametrize(("command", "flag"), [("explain", "--html"), ("evaluate", "--report")])
def test_a_page_sent_to_standard_output_comes_alone(wocbots, fitted, command, flag):
    result = wocbots(command, "loans.crowd", "new.csv", f"{flag}=-")
    assert result.out.startswith("<!doctype html>") and result.out.rstrip().endswith("</html>")
    assert "Wrote" not in result.notes
    assert "Wrote a.html. Open it" in wocbots(command, "loans.crowd", "new.csv", f"{flag}=a.html").notes


def test_a_row_with_no_verdict_is_given_no_total(wocbots, fitted):
    everyone = (f"--without=agent-0{number}" for number in (1, 2, 3))
    text = wocbots("explain", "loans.crowd", "new.csv", *everyone).out
    assert "has no verdict" in text and text.count("verdict") == 1 and "base rate" not in text


def test_agents_and_a_building_come_from_toml_files(wocbots):
    columns = dict(
        zip(
            ["age", "income", "spend", "score", "noise", "job"],
            ["budget", "vote_count", "vote_average", "runtime", "tmdb_popularity", "genre_1"],
            strict=True,
        )
    )
    loans(800).rename(columns=columns).to_csv("loans.csv", index=False)
    files = f"--arena={EXAMPLES / 'arena/building.toml'}", f"--agents-file={EXAMPLES / 'arena/agents.toml'}"
    assert wocbots(*FIT, *files, "--rules=paper", "--vote=swarm", "--steps=40", "--trait=optimiser=sgd").ok
    crowd = CrowdClassifier.load("loans.crowd").crowd_
    critic = crowd.agent("critic")
    assert (critic.shape.hidden, critic.shape.optimiser, critic.policies.placement) == (
        (8, 8),
        "sgd",
        "similar-apart",
    )
    story = json.loads(wocbots("explain", "loans.crowd", "loans.csv", "--json").out)
    assert len(story["plan"]["rooms"]) == 4 and len(story["agents"][2]["path"]) == 41


FILES = {
    "empty.csv": "",
    "header.csv": "id,age,default\n",
    "one.csv": "id,age,default\n1,2,yes\n2,3,yes\n",
    "three.csv": "id,age,default\n1,2,yes\n2,3,no\n3,4,maybe\n",
    "few.csv": "id,age,default\n1,2,yes\n2,3,no\n3,4,no\n4,1,no\n",
    "twice.csv": "id,age,default\n" + "".join(f"{n // 2},{n},{n % 2}\n" for n in range(8)),
    "closet.toml": '[[room]]\nname = "closet"\nwidth = 1\ndepth = 2\n',
    "typo.toml": '[[room]]\nname = "hall"\nwidht = 4\ndepth = 2\n',
    "upstairs.toml": '[[room]]\nname = "hall"\nwidth = 9\ndepth = 2\nflor = 1\n',
    "late.csv": "id,default\nnobody,yes\n",
}
REST = "--target=default --id=id --out=loans.crowd"
AGENT = "serve agent --join=127.0.0.1:9 --id=id"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "fit loans.csv --target=defualt --out=loans.crowd",
            'loans.csv has no column "defualt". Did you mean "default"?',
        ),
        (f"fit loans.csv {REST} --agent=age,incom", 'Did you mean "income"?'),
        (f"fit loans.csv {REST} --agent=age,default", 'No agent may read "default"'),
        (f"fit loans.csv {REST} --agents=0", "from 1 to 1,000 agents"),
        (f"fit loans.csv {REST} --vote=swarm", 'need the rules to be "paper"'),
        (f"fit loans.csv {REST} --trait=movement=fly", "The known ones are: step, teleport"),
        (f"fit loans.csv {REST} --trait=movment=step", 'Did you mean "movement"?'),
        (f"fit loans.csv {REST} --trait=hidden=many", 'The setting "hidden" is wrong'),
        (f"fit loans.csv {REST} --arena=closet.toml", "2 cells, too few for 16 agents"),
        (f"fit loans.csv {REST} --arena=typo.toml", "room 1 width: Field required"),
        (f"fit loans.csv {REST} --arena=upstairs.toml", "room 1 flor"),
        (f"fit loans.csv {REST} --trait=movement=toward:oops", 'takes a cell, as in "toward:4,2,0"'),
        (f"fit loans.csv {REST} --trait=movement=toward:9,9,0", "[9,9,0], which is outside the arena"),
        (f"fit loans.csv {REST} --trait=movement=follow:agent-1", 'follows "agent-1", but no agent has'),
        (f"fit loans.csv {REST} --trait=interaction=selective:5%", "takes a margin of accuracy"),
        (f"fit loans.csv {REST} --trait=interaction=selective:nan", "takes a margin of accuracy"),
        (
            f"fit loans.csv {REST} --trait=movement=misspelt",
            "can't be loaded from user_policies:hug_teh_wall",
        ),
        ("explain loans.crowd new.csv --html=- --json", "can't both go to standard output"),
        ("evaluate loans.crowd new.csv --report=- --json", "can't both go to standard output"),
        (f"fit missing.csv {REST}", "missing.csv"),
        (f"fit empty.csv {REST}", "empty.csv"),
        (f"fit header.csv {REST}", "header.csv has no rows"),
        (f"fit one.csv {REST}", "only one label"),
        (f"fit three.csv {REST}", "has 3 labels"),
        (f"fit few.csv {REST}", 'Too few rows of one class: 1 with "yes"'),
        (f"fit twice.csv {REST}", "twice.csv"),
        ("fit loans.csv --target=default --out=new.csv", "new.csv is not a crowd file"),
        ("fit loans.csv --target=default --out=nowhere/a.crowd", "there is no folder nowhere"),
        ("predict loans.csv new.csv --out=verdicts.csv", "loans.csv is not a crowd file"),
        ("predict missing.crowd new.csv --out=verdicts.csv", "There is no crowd file at missing.crowd"),
        ("predict cut.crowd new.csv --out=verdicts.csv", "Can't use cut.crowd"),
        ("predict loans.crowd few.csv --out=verdicts.csv", 'few.csv has no column "job"'),
        ("predict loans.crowd new.csv --out=loans.crowd", "would be lost"),
        ("predict loans.crowd new.csv --without=jbo", 'Did you mean "job"?'),
        ("predict 127.0.0.1:50051 new.csv", "write grpc://127.0.0.1:50051"),
        ("predict postgresql+psycopg://db:5432 new.csv", "starts with postgresql://"),
        ("predict postgres-host:50051 new.csv", "write grpc://postgres-host:50051"),
        ("predict grpc://NOBODY new.csv --out=verdicts.csv", "No aggregator answers at 127.0.0.1"),
        ("outcomes loans.crowd late.csv", "1 ids have no stored verdict: nobody"),
        ("explain loans.crowd new.csv --row=9", 'no rows called "9"'),
        ("add loans.crowd new.csv --agent=score", "no ids in common"),
        ("up loans.csv", "loans.csv is not a crowd file"),
        ("serve arena --listen=0.0.0.0:0", "Plain text is allowed only on loopback"),
        ("serve aggregator --crowd=loans.crowd --listen=0.0.0.0:0", "Plain text is allowed only on loopback"),
        ("serve aggregator --crowd=loans.crowd --metrics=0.0.0.0:0", "would be open to the network"),
        ("serve aggregator --crowd=loans.csv/a.crowd", "Can't write"),
        (f"{AGENT} --data=loans.csv --listen=0.0.0.0:0", "Plain text is allowed only on loopback"),
        (f"{AGENT} --data=loans.csv --state=new.csv/models", "Can't keep models in new.csv/models"),
        (f"{AGENT} --data=twice.csv", '"0"'),
        (f"{AGENT} --data=loans.csv --probability=age", "must hold probabilities"),
        (f"{AGENT} --data=loans.csv --model=sklearn.svm:SVR", "is not a scikit-learn classifier"),
        ("certs issue bank --role=party", "holds no authority"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_every_file_whole(wocbots, crowd_bytes, command, message):
    for name, text in (FILES | {"verdicts.csv": "earlier"}).items():
        Path(name).write_text(text)
    Path("loans.crowd").write_bytes(crowd_bytes)
    Path("cut.crowd").write_bytes(crowd_bytes[: len(crowd_bytes) // 2])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = wocbots(*command.replace("NOBODY", free_address()).split())
    assert not result.ok and message in result.error and "\n" not in result.error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.fixture(scope="module")
def crowd_bytes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crowd")
    loans(100).to_csv(folder / "a.csv", index=False)
    app(
        ["fit", f"{folder}/a.csv", "--target=default", "--id=id", f"--out={folder}/a.crowd", *COLUMN_SETS],
        standalone_mode=False,
    )
    return (folder / "a.crowd").read_bytes()


def test_certs_makes_private_bundles_and_keeps_its_authority(wocbots):
    assert (
        wocbots("certs", "init").ok
        and wocbots("certs", "issue", "web", "--role=client", "--grant=outcomes").ok
    )
    assert load_bundle(Path("certs/web")).identity == Identity("web", "client", frozenset({"outcomes"}))
    assert sorted(path.name for path in Path("certs/web").iterdir()) == ["ca.pem", "cert.pem", "key.pem"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in Path("certs").rglob("*"))
    assert "holds an authority already" in wocbots("certs", "init").error
    assert "can't be a name" in wocbots("certs", "issue", "../up", "--role=party").error


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        ("wocbots_cli.main", {"numpy", "grpc", "pydantic"}),  # which pandas and torch would load too
        ("wocbots.rpc.health_socket, wocbots.rpc.statuses", {"numpy", "pydantic"}),
    ],
)
def test_help_and_health_checks_load_no_heavy_library(modules, heavy):
    script = f"import sys, {modules}; print(*{heavy} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        == "\n"
    )
