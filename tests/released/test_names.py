"""Every name in the released manual, which users' programs and scripts rely on. Add to these lists; never take away."""

import json
import pkgutil
import re
import shutil
import sqlite3
from contextlib import closing
from functools import reduce
from importlib import import_module
from inspect import signature
from typing import get_type_hints

import pandas as pd
import pytest
from prometheus_client import REGISTRY
from typer.main import get_command

from tests.released.questions import FILES
from tests.samples import loans
from wocbots import CrowdClassifier
from wocbots.client.frames import Keywords
from wocbots_cli.main import app

ROOT = FILES.parents[2]

# A callable's parameters. Those before `*` keep their places.
CALLABLES = {
    "wocbots.CrowdClassifier": "agents rules random_state * vote epochs traits arena class_weight device",
    "wocbots.CrowdClassifier.fit": "self X y sample_weight *",
    "wocbots.CrowdClassifier.predict": "self X *",
    "wocbots.CrowdClassifier.predict_proba": "self X *",
    "wocbots.CrowdClassifier.score": "self X y *",
    "wocbots.CrowdClassifier.explain": "self X *",
    "wocbots.CrowdClassifier.save": "self path *",
    "wocbots.CrowdClassifier.load": "path *",
    "wocbots.Client": "address * certs timeout",
    "wocbots.Client.predict": "self frame * without id_column threshold",
    "wocbots.Client.predict_batches": "self frames * without id_column threshold",
    "wocbots.Client.explain": "self row *",
    "wocbots.Client.report_outcomes": "self frame * id_column target recurring",
    "wocbots.Client.roster": "self *",
    "wocbots.Client.correlations": "self *",
    "wocbots.Client.train": "self frame * target id_column everyone",
    "wocbots.Client.remove": "self name *",
    "wocbots.Client.shut_out": "self name *",
    "wocbots.casting.Role": "columns name traits *",
    "wocbots.toml_files.read_floor_plan": "path *",
    "wocbots.rpc.remote_trainer.RemoteTrainer": "address bundle on_progress *",
}
ATTRIBUTES = {
    "wocbots.WocbotsError": "args",
    "wocbots.Client": "__enter__ __exit__",
    "wocbots.crowd.moving.View": "me venue.plan step positions options empty_cells random",
    "wocbots.crowd.talking.Peer": "name record.accuracy record.prior_accuracy",
    "wocbots.crowd.paper.Stance": "belief trust confidence prior_performance certainty",
    "wocbots.crowd.explanation.Explanation": "id rules labels prediction probability confidence base total agents "
    "changes plan trust_version",
}

READING = "delimiter encoding header no-header sheet table decimal day-first month-first"
ASKING = "certs timeout"
CASTING = "agents agent agents-file ignore trait device trainer certs"
RULES = "rules seed epochs arena vote steps most-meetings confidence-weights"
SERVING = "listen config certs metrics https-cert https-key behind-proxy log-level"
FLAGS = {
    "": "version",
    "demo": "agents",
    "fit": f"target out id positive json {CASTING} {RULES} {READING}",
    "add": f"json {CASTING} {READING}",
    "train": f"target id positive all json {RULES} {ASKING} {READING}",
    "remove": ASKING,
    "predict": f"out id without threshold json {ASKING} {READING}",
    "evaluate": f"target id without threshold json report {ASKING} {READING}",
    "explain": f"row id without json html {ASKING} {READING}",
    "outcomes": f"target id recurring correcting json {ASKING} {READING}",
    "status": f"json {ASKING}",
    "history": "out row last",
    "up": "port quorum web",
    "health": "certs",
    "movies": "out keep-revenue unknown-revenue-fails",
    "panel": f"question forecaster probability outcome percent top json seed {READING}",
    "serve agent": f"join data id crowd name state model probability advertise {CASTING} {SERVING} {READING}",
    "serve aggregator": f"crowd arena peers quorum patience most-requests keep web password-file {SERVING}",
    "serve arena": SERVING,
    "serve trainer": f"device queue {SERVING}",
    "serve bot": f"game {SERVING}",
    "serve game": f"store settings web password-file no-login {SERVING}",
    "certs init": "dir",
    "certs issue": "role dir grant days",
    "certs shut-out": f"lift {ASKING}",
    "spawn start": "certs join advertise id image timeout data data-there crowd engine engine-certs",
    "spawn list": "json engine engine-certs",
    "spawn stop": "forget engine engine-certs",
    "game demo": "out port browser no-browser settings",
    "game check": "",
    "game export": "out team finished",
    "game payments": "out bonuses",
    "game outcomes": f"yes no unknown from {READING}",
    "game simulate": "out teams treatments groups training-rounds interaction-rounds bots extra-seats gamma noise "
    "missing bounded seed",
    "game report": f"out control team gamma {READING}",
}
# Each has no variable of its own, since its opposite's sets it.
OPPOSITES = {"no-header", "table", "month-first"}
DEPLOYMENT_VARIABLES = {
    "compose.yaml": "WOCBOTS_ADDRESS WOCBOTS_TRAINER WOCBOTS_IMAGE WOCBOTS_CUDA_IMAGE BASE TORCH",
    "compose.https.yaml": "WOCBOTS_STUDY WOCBOTS_HTTPS_PORT",
    "stack.yaml": "WOCBOTS_IMAGE WOCBOTS_TRAINER WOCBOTS_FILES WOCBOTS_PORT WOCBOTS_AUTHORITY WOCBOTS_ISSUE",
}
METRICS = {
    "wocbots_calls_total": "method status",
    "wocbots_call_seconds": "method",
    "wocbots_verdicts_total": "decided",
    "wocbots_rounds_run_again_total": "agent",
    "wocbots_agents": "state",
}

VERDICT = "prediction probability confidence absent"
FORECASTS = (
    "team date treatment round phase question seat player kind shown "
    "indicator reading z_score first final outcome"
)
CSV_COLUMNS = {
    "predict default.crowd new.csv": f"id {VERDICT}",
    "predict default.crowd no-ids.csv": f"row {VERDICT}",
    "game export weather.study": FORECASTS,
    "game simulate --teams=1 --treatments=none --training-rounds=1 --interaction-rounds=1": FORECASTS,
    "game payments weather.study": "player name study_id session_id team ending code answered score rank currency "
    "base bonus total",
    "movies tmdb.csv movielens": "id release_year budget tmdb_popularity runtime tmdb_vote_average tmdb_vote_count "
    "ml_vote_average ml_vote_count vote_average vote_count genre_1 genre_2 outcome",
}
HISTORY_COLUMNS = {
    "verdicts": "verdict id round held_at walk rules trust_version prediction probability confidence base outcome",
    "opinions": "verdict agent version first_opinion last_opinion share absent",
    "changes": "verdict number agent pass step partner opinion_before opinion_after changed_sides reason",
    "moves": "walk agent step x y floor room",
    "meetings": "walk step caller guest declined",
    "agents": "agent version party columns",
}
# test_answers.py holds every other key of `explain`, `status` and `evaluate`, with its value.
JSON_KEYS = {
    "predict default.crowd one.csv": f"id {VERDICT}",
    "outcomes default.crowd new.csv": "new repeated corrected unknown suspended",
    "explain default.crowd new.csv": "agents.name agents.columns agents.share",
    "fit train.csv --target=default --agents=1 --epochs=1 --out=a.crowd": "rows trained parties notes scores.roc_auc",
    "panel forecasts.csv": "panels.resolved panels.brier.pooled panels.brier.mean panels.brier.margin "
    "panels.forecasters.forecaster panels.forecasters.resolved panels.forecasters.brier panels.forecasters.trust "
    "panels.forecasters.group panels.forecasters.closest panels.forecasters.correlation "
    "panels.open_questions.question panels.open_questions.answers panels.open_questions.mean "
    "panels.open_questions.pooled",
}
TRAITS = [
    "placement=random movement=step interaction=always truth=truthful scoring=influence activation=relu",
    "placement=similar-together movement=teleport interaction=selective:0.05 truth=deceiving scoring=stubborn",
    "placement=similar-apart movement=toward:0,0,0 updates_trust=false hidden=8,8 activation=tanh optimiser=adamw",
    "movement=follow:agent-01 updates_trust=true activation=silu optimiser=adam",
    "optimiser=sgd",
]


def command(words):
    return reduce(lambda group, word: group.commands[word], words.split(), get_command(app))


def options(words):
    return {flag: each for each in command(words).params for flag in (*each.opts, *each.secondary_opts)}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FILES, tmp_path, dirs_exist_ok=True))
    new = pd.read_csv("new.csv")
    new[:1].to_csv("one.csv", index=False)
    new.drop(columns="id").to_csv("no-ids.csv", index=False)
    forecasts = [
        (q, who, (q + who) % 9 / 10 + 0.1, q % 2 if q else None) for q in range(9) for who in range(3)
    ]
    columns = ["question", "forecaster", "probability", "outcome"]
    pd.DataFrame(forecasts, columns=columns).to_csv("forecasts.csv", index=False)
    (tmp_path / "movielens").mkdir()
    for name, text in {
        "tmdb.csv": "id,release_date,budget,revenue,runtime,popularity,vote_average,vote_count,genres\n"
        "7,2001-01-01,10,30,90,1.5,6.5,20,[]",
        "movielens/links.csv": "movieId,imdbId,tmdbId\n1,1,7",
        "movielens/movies.csv": "movieId,title,genres\n1,Up,Drama",
        "movielens/ratings.csv": "userId,movieId,rating,timestamp\n1,1,4.0,0",
    }.items():
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize("path", CALLABLES)
def test_a_callable_keeps_its_path_and_parameters(path):
    in_order, by_name = (part.split() for part in CALLABLES[path].split("*"))
    signature(pkgutil.resolve_name(path)).bind(*in_order, **dict.fromkeys(by_name))
    parameters = list(signature(pkgutil.resolve_name(path)).parameters)
    parameters += Keywords.__annotations__ if "keywords" in parameters else []
    assert parameters[: len(in_order)] == in_order and set(by_name) <= set(parameters)


@pytest.mark.parametrize("path", ATTRIBUTES)
def test_a_type_keeps_its_path_and_attributes(path):
    for attribute in ATTRIBUTES[path].split():
        *owners, name = attribute.split(".")
        kind = reduce(lambda kind, owner: get_type_hints(kind)[owner], owners, pkgutil.resolve_name(path))
        assert name in {*dir(kind), *get_type_hints(kind)}


def test_a_fitted_classifier_keeps_its_scores():
    rows = loans(60)
    assert 0 <= CrowdClassifier(1, epochs=1).fit(rows[["score"]], rows["default"]).scores_.roc_auc <= 1


@pytest.mark.parametrize("words", FLAGS)
def test_a_command_keeps_its_flags(words):
    assert {f"--{flag}" for flag in FLAGS[words].split()} <= options(words).keys()


@pytest.mark.parametrize("service", ["agent", "aggregator", "arena", "trainer", "bot", "game"])
def test_a_services_flags_keep_their_variables(service):
    found = options(f"serve {service}")
    for flag in set(FLAGS[f"serve {service}"].split()) - OPPOSITES:
        variables = found[f"--{flag}"].envvar
        own = f"WOCBOTS_{service}_{flag}".upper().replace("-", "_")
        assert own in ([variables] if isinstance(variables, str) else variables)


def test_wocbots_certs_names_the_bundle_of_every_command_that_calls_or_serves():
    for words in FLAGS.keys() - {"spawn start"}:  # its bundle is the spawned agent's
        if "certs" in FLAGS[words].split():
            assert "WOCBOTS_CERTS" in options(words)["--certs"].envvar, words


def test_wocbots_password_sets_the_password(folder, monkeypatch, wocbots):
    monkeypatch.setenv("WOCBOTS_PASSWORD", "short")
    places = "--store=weather.study", "--web=127.0.0.1:0", "--listen=127.0.0.1:0"
    assert "12 characters" in wocbots("serve", "game", *places).error


@pytest.mark.parametrize("name", DEPLOYMENT_VARIABLES)
def test_a_deployment_keeps_its_variables(name):
    used = re.findall(r"(?:\$\{|args: \[)(\w+)", (ROOT / "deploy" / name).read_text())
    assert set(DEPLOYMENT_VARIABLES[name].split()) <= set(used)


def test_the_metrics_keep_their_names_and_labels():
    for module in pkgutil.walk_packages([ROOT / "aggregator_service"], "aggregator_service."):
        import_module(module.name)
    collectors = REGISTRY._names_to_collectors  # a scrape shows no labels until they have been used
    assert {name: " ".join(collectors[name]._labelnames) for name in METRICS} == METRICS


@pytest.mark.parametrize("words", CSV_COLUMNS)
def test_a_table_keeps_its_columns_in_their_places(words, folder, wocbots):
    result, columns = wocbots(*words.split()), CSV_COLUMNS[words].split()
    assert result.out.splitlines()[0].split(",")[: len(columns)] == columns, result.error


def test_the_history_keeps_its_tables_and_columns(folder, wocbots):
    assert wocbots("history", "paper.crowd", "--out=history.db").ok
    with closing(sqlite3.connect("history.db")) as connection:
        for table, columns in HISTORY_COLUMNS.items():
            found = {name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", [table])}
            assert set(columns.split()) <= found, table


@pytest.mark.parametrize("words", JSON_KEYS)
def test_json_keeps_its_keys(words, folder, wocbots):
    def paths(value, above=""):
        if isinstance(value, list):
            return {path for each in value for path in paths(each, above)}
        items = value.items() if isinstance(value, dict) else ()
        return {path for key, each in items for path in (above + key, *paths(each, f"{above}{key}."))}

    assert set(JSON_KEYS[words].split()) <= paths(json.loads(wocbots(*words.split(), "--json").out))


@pytest.mark.parametrize("traits", TRAITS)
def test_policies_and_shapes_keep_their_names(traits, folder, wocbots):
    flags = "--rules=paper", "--epochs=1", "--agent=score", "--agent=age", "--out=a.crowd"
    result = wocbots(
        "fit", "train.csv", "--target=default", *flags, *(f"--trait={each}" for each in traits.split())
    )
    assert result.ok, result.error
