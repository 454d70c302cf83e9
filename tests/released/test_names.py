"""Every name in the released manuals, which users' programs and scripts rely on.

Add to these lists, and never take away. A name may go once CHANGELOG.md gives it under "Removed", spelled as the
failing test prints it. A removed command, callable or type takes its parts with it.
"""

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
import typer.main
from prometheus_client import REGISTRY

from tests.released.questions import SECOND
from tests.released.removals import ROOT, is_removed
from tests.samples import loans
from wocbots import CrowdClassifier
from wocbots.client.frames import Keywords
from wocbots.client.training import TrainKeywords
from wocbots_cli.main import app

CLIENTS = "Client", "AsyncClient"
PREDICTING = "without id_column threshold reasons what_if release request_id"
# A callable's parameters. Those before `*` keep their places.
CLIENT_METHODS = {
    "": "address * certs timeout",
    ".predict": f"self frame * {PREDICTING}",
    ".explain": "self row * decision",
    ".report_outcomes": "self frame * id_column target recurring decision_column",
    ".roster": "self *",
    ".status": "self release *",
    ".correlations": "self release *",
    ".train": "self frame * target id_column everyone group time weight own candidate threshold costs reasons",
    ".watch_training": "self *",
    ".cancel_training": "self *",
    ".decisions": "self row * since until last",
    ".releases": "self *",
    ".promote": "self release *",
    ".remove": "self name *",
    ".forget": "self ids *",
    ".backup": "self out *",
    ".shut_out": "self name *",
    ".revoke": "self serial *",
}
CALLABLES = {
    "wocbots.CrowdClassifier": "agents rules random_state * vote epochs traits arena class_weight device "
    "kinds threshold costs reasons",
    "wocbots.CrowdClassifier.fit": "self X y sample_weight * groups times",
    "wocbots.CrowdClassifier.predict_reasons": "self X n *",
    "wocbots.CrowdClassifier.predict": "self X *",
    "wocbots.CrowdClassifier.predict_proba": "self X *",
    "wocbots.CrowdClassifier.score": "self X y *",
    "wocbots.CrowdClassifier.explain": "self X *",
    "wocbots.CrowdClassifier.save": "self path *",
    "wocbots.CrowdClassifier.load": "path *",
    **{f"wocbots.{client}{method}": each for client in CLIENTS for method, each in CLIENT_METHODS.items()},
    "wocbots.Client.predict_batches": f"self frames * {PREDICTING}",
    "wocbots.Client.find_decisions": "self row * since until",
    "wocbots.Client.count_decisions": "self row * since until",
    "wocbots.Client.remove_with_receipt": "self name *",
    "wocbots.casting.Role": "columns name traits *",
    "wocbots.toml_files.read_floor_plan": "path *",
    "wocbots.rpc.remote_trainer.RemoteTrainer": "address bundle on_progress *",
}
ATTRIBUTES = {
    "wocbots.WocbotsError": "args",
    "wocbots.Client": "__enter__ __exit__",
    "wocbots.AsyncClient": "__aenter__ __aexit__",
    "wocbots.errors.VerdictWarning": "args",
    "wocbots.crowd.arena.moving.View": "me venue.plan step positions options empty_cells random",
    "wocbots.crowd.arena.talking.Peer": "name record.accuracy record.prior_accuracy",
    "wocbots.crowd.rules.paper.Stance": "belief trust confidence prior_performance certainty",
    "wocbots.crowd.explain.explanation.Explanation": "id rules labels prediction probability confidence "
    "base total agents "
    "changes plan trust_version unit threshold decision decided_at caller other_decisions reasons data_notes "
    "lacking as_of",
}

READING = "delimiter encoding header no-header sheet table decimal day-first month-first kind"
ASKING = "certs timeout"
CASTING = "agents agent agents-file ignore trait device trainer certs"
RULES = "rules seed epochs arena vote steps most-meetings confidence-weights"
TRAINING = "threshold costs reasons group time weight"
SERVING = "listen config certs metrics https-cert https-key behind-proxy log-level"
FLAGS = {
    "": "version",
    "demo": "agents",
    "fit": f"target out id positive json {CASTING} {RULES} {READING} {TRAINING}",
    "add": f"json {CASTING} {READING} reasons",
    "train": f"target id positive all json {RULES} {ASKING} {READING} own epsilon candidate {TRAINING}",
    "remove": ASKING,
    "predict": f"out id without threshold json {ASKING} {READING} reasons what-if release request-id",
    "evaluate": f"target id without threshold json report {ASKING} {READING} release by",
    "explain": f"row id without json html {ASKING} {READING} decision threshold reasons release",
    "outcomes": f"target id recurring correcting json {ASKING} {READING} decision",
    "status": f"json {ASKING}",
    "history": "out row last",
    "training": f"cancel json {ASKING}",
    "decisions": f"row since until last out json {ASKING}",
    "releases": f"all json {ASKING}",
    "promote": f"json {ASKING}",
    "backup": f"out {ASKING}",
    "forget": f"json {ASKING}",
    "asked": "row since until out json",
    "rotate-key": "",
    "up": "port quorum web",
    "health": "certs",
    "movies": "out keep-revenue unknown-revenue-fails",
    "panel": f"question forecaster probability outcome percent top json seed {READING} html",
    "serve agent": f"join data id crowd name state model probability advertise {CASTING} {SERVING} {READING} "
    "reasons proxy health-socket query refresh time max-age accept-change refuse look-ups-a-day keep-days",
    "serve aggregator": f"crowd arena peers quorum patience most-requests keep web password-file {SERVING} "
    "in-house require keep-days retention-delay approve-changes",
    "serve arena": SERVING,
    "serve trainer": f"device queue {SERVING}",
    "serve bot": f"game {SERVING}",
    "serve game": f"store settings web password-file no-login {SERVING}",
    "certs init": "dir authority-only",
    "certs issue": "role dir grant days",
    "certs request": "dir",
    "certs sign": "dir name out replace role grant days",
    "certs list": "dir json",
    "certs revoke": f"lift {ASKING}",
    "certs shut-out": f"lift {ASKING}",
    "spawn start": "certs join advertise id image timeout data data-there crowd engine engine-certs",
    "spawn list": "json engine engine-certs",
    "spawn stop": "forget engine engine-certs",
    "game demo": "out port browser no-browser settings",
    "game check": "",
    "game status": "",
    "game start": "",
    "game pause": "all",
    "game resume": "all",
    "game end": "all",
    "game export": "out team finished",
    "game payments": "out bonuses study-id",
    "game outcomes": f"yes no unknown from {READING}",
    "game simulate": "out teams treatments groups training-rounds interaction-rounds bots extra-seats gamma noise "
    "missing bounded seed",
    "game report": f"out control team gamma {READING} json",
}
# Each has no variable of its own, since its opposite's sets it.
OPPOSITES = {"no-header", "table", "month-first"}
DEPLOYMENT_VARIABLES = {
    "compose.yaml": "WOCBOTS_ADDRESS WOCBOTS_TRAINER WOCBOTS_IMAGE WOCBOTS_CUDA_IMAGE BASE TORCH WOCBOTS_IN_HOUSE",
    "compose.paper.yaml": "WOCBOTS_ADDRESS WOCBOTS_IN_HOUSE",
    "stack.paper.yaml": "",
    "compose.https.yaml": "WOCBOTS_STUDY WOCBOTS_HTTPS_PORT",
    "stack.yaml": "WOCBOTS_IMAGE WOCBOTS_TRAINER WOCBOTS_FILES WOCBOTS_PORT WOCBOTS_AUTHORITY WOCBOTS_ISSUE "
    "WOCBOTS_CUDA_IMAGE WOCBOTS_IN_HOUSE",
}
# The parties' data and the certificates' days left are measured only in a running service, so tests/e2e scrapes them.
METRICS = {
    "wocbots_calls_total": "method status",
    "wocbots_call_seconds": "method",
    "wocbots_verdicts_total": "decided",
    "wocbots_rounds_run_again_total": "agent",
    "wocbots_agents": "state",
    "wocbots_data_age_seconds": "",
    "wocbots_data_stale": "",
    "wocbots_column_drifted": "column",
}

VERDICT = "prediction probability confidence absent"
FORECASTS = (
    "team date treatment round phase question seat player kind shown "
    "indicator reading z_score first final outcome score note"
)
CSV_COLUMNS = {
    "predict default.crowd new.csv": f"id {VERDICT}",
    "predict default.crowd no-ids.csv": f"row {VERDICT}",
    "predict default.crowd new.csv --reasons=2": f"id {VERDICT} reason_1 reason_2",
    "decisions default.crowd --out=-": "decision id decided_at caller release threshold "
    f"{VERDICT} outcome round reasons as_of",
    "asked served/bank/bank.models --out=-": "asked_at purpose round id",
    "game export weather.study": FORECASTS,
    "game simulate --teams=1 --treatments=none --training-rounds=1 --interaction-rounds=1": FORECASTS,
    "game payments weather.study": "player name study_id session_id team ending code answered score rank currency "
    "base bonus total seat note",
    "movies tmdb.csv movielens": "id release_year budget tmdb_popularity runtime tmdb_vote_average tmdb_vote_count "
    "ml_vote_average ml_vote_count vote_average vote_count genre_1 genre_2 outcome",
}
HISTORY_COLUMNS = {
    "verdicts": "verdict id round held_at walk rules trust_version prediction probability confidence base outcome "
    "decision asked_by threshold as_of",
    "reasons": "verdict number reason",
    "opinions": "verdict agent version first_opinion last_opinion share absent",
    "changes": "verdict number agent pass step partner opinion_before opinion_after changed_sides reason",
    "moves": "walk agent step x y floor room",
    "meetings": "walk step caller guest declined",
    "agents": "agent version party columns",
}
# test_answers.py holds every other key of `explain`, `status` and `evaluate`, with its value.
JSON_KEYS = {
    "predict default.crowd one.csv": f"id {VERDICT}",
    "outcomes default.crowd new.csv": "new repeated corrected unknown suspended several release live resumed",
    "status default.crowd": "notes members.notes",
    "evaluate default.crowd new.csv --release=2 --by=job": "conclusion warnings breakdown.parts "
    "comparison.differences.roc_auc comparison.differences.log_loss comparison.differences.accuracy",
    "promote default.crowd 1": "release previous",
    "forget default.crowd c1-000001": "decisions outcomes trainings unknown",
    "asked served/bank/bank.models": "asked.asked_at asked.purpose asked.round asked.ids look_ups",
    "game report weather.study": "teams players rounds share_missed control warnings scores.training scores.first "
    "scores.final scores.missed comparison.teams comparison.polarisation.means comparison.influence.means "
    "comparison.accuracy.means comparison.performance.models comparison.subsets comparison.tests comparison.obstacle",
    "explain default.crowd new.csv": "agents.name agents.columns agents.share",
    "fit train.csv --target=default --agents=1 --epochs=1 --out=a.crowd": "rows trained parties notes scores.roc_auc "
    "scores.roc_auc_low scores.roc_auc_high release live threshold",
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


def kept(names, spelling="{}"):
    """Return those of the names that the changelog has not removed, with each spelled as the changelog would."""
    names = names.split() if isinstance(names, str) else names
    return [name for name in names if not is_removed(spelling.format(name))]


def assert_kept(names, found, spelling="{}"):
    gone = [spelling.format(name) for name in kept(names, spelling) if name not in found]
    assert not gone, f'Restore {gone}, or put each under "Removed" in CHANGELOG.md.'


def command_of(words):
    return " ".join(words.split()[: 2 if words.startswith("game") else 1])


def of_kept_commands(lines):
    return [words for words in lines if not is_removed(command_of(words))]


def command(words):
    return reduce(lambda group, word: group.commands[word], words.split(), typer.main.get_command(app))


def options(words):
    return {flag: each for each in command(words).params for flag in (*each.opts, *each.secondary_opts)}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SECOND.folder, tmp_path, dirs_exist_ok=True))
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


@pytest.mark.parametrize("path", kept(CALLABLES))
def test_a_callable_keeps_its_path_and_parameters(path):
    in_order, by_name = (kept(part, path + "({})") for part in CALLABLES[path].split("*"))
    parameters = list(signature(pkgutil.resolve_name(path)).parameters)
    if "keywords" in parameters:
        parameters += (TrainKeywords if path.endswith(".train") else Keywords).__annotations__
    assert_kept(in_order + by_name, parameters, path + "({})")
    assert parameters[: len(in_order)] == in_order
    signature(pkgutil.resolve_name(path)).bind(*in_order, **dict.fromkeys(by_name))


@pytest.mark.parametrize("path", kept(ATTRIBUTES))
def test_a_type_keeps_its_path_and_attributes(path):
    for attribute in kept(ATTRIBUTES[path], path + ".{}"):
        *owners, name = attribute.split(".")
        kind = reduce(lambda kind, owner: get_type_hints(kind)[owner], owners, pkgutil.resolve_name(path))
        assert name in {*dir(kind), *get_type_hints(kind)}, f"{path}.{attribute}"


def test_a_fitted_classifier_keeps_its_scores():
    rows = loans(60)
    assert 0 <= CrowdClassifier(1, epochs=1).fit(rows[["score"]], rows["default"]).scores_.roc_auc <= 1


@pytest.mark.parametrize("words", kept(FLAGS))
def test_a_command_keeps_its_flags(words):
    assert_kept(FLAGS[words], {flag.removeprefix("--") for flag in options(words)}, words + " --{}")


@pytest.mark.parametrize("service", kept("agent aggregator arena trainer bot game", "serve {}"))
def test_a_services_flags_keep_their_variables(service):
    found = options(f"serve {service}")
    for flag in set(kept(FLAGS[f"serve {service}"], f"serve {service} --{{}}")) - OPPOSITES:
        variables = found[f"--{flag}"].envvar
        own = f"WOCBOTS_{service}_{flag}".upper().replace("-", "_")
        assert own in ([variables] if isinstance(variables, str) else variables)


def test_wocbots_certs_names_the_bundle_of_every_command_that_calls_or_serves():
    for words in set(kept(FLAGS)) - {"spawn start"}:  # its bundle is the spawned agent's
        if "certs" in kept(FLAGS[words], words + " --{}"):
            assert "WOCBOTS_CERTS" in options(words)["--certs"].envvar, words


def test_wocbots_password_sets_the_password(folder, monkeypatch, wocbots):
    monkeypatch.setenv("WOCBOTS_PASSWORD", "short")
    places = "--store=weather.study", "--web=127.0.0.1:0", "--listen=127.0.0.1:0"
    assert "12 characters" in wocbots("serve", "game", *places).error


@pytest.mark.parametrize("name", kept(DEPLOYMENT_VARIABLES))
def test_a_deployment_keeps_its_variables(name):
    used = re.findall(r"(?:\$\{|args: \[)(\w+)", (ROOT / "deploy" / name).read_text())
    assert_kept(DEPLOYMENT_VARIABLES[name], used)


def test_the_metrics_keep_their_names_and_labels():
    for package in ("aggregator_service", "agent_node", "wocbots.party"):
        for module in pkgutil.walk_packages([ROOT / package.replace(".", "/")], f"{package}."):
            import_module(module.name)
    collectors = REGISTRY._names_to_collectors  # a scrape shows no labels until they have been used
    assert_kept(METRICS, collectors)
    for name in kept(METRICS):
        assert " ".join(collectors[name]._labelnames) == METRICS[name], name


@pytest.mark.parametrize("words", of_kept_commands(CSV_COLUMNS))
def test_a_table_keeps_its_columns_in_their_places(words, folder, wocbots):
    result, spelling = wocbots(*words.split()), command_of(words) + ": {}"
    assert result.ok, result.error
    found, columns = result.out.splitlines()[0].split(","), kept(CSV_COLUMNS[words], spelling)
    assert_kept(columns, found, spelling)
    assert found[: len(columns)] == columns


def test_the_history_keeps_its_tables_and_columns(folder, wocbots):
    assert wocbots("history", "paper.crowd", "--out=history.db").ok
    with closing(sqlite3.connect("history.db")) as connection:
        for table, columns in HISTORY_COLUMNS.items():
            found = {name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", [table])}
            assert_kept(columns, found, f"history: {table}.{{}}")


@pytest.mark.parametrize("words", of_kept_commands(JSON_KEYS))
def test_json_keeps_its_keys(words, folder, wocbots):
    def paths(value, above=""):
        if isinstance(value, list):
            return {path for each in value for path in paths(each, above)}
        items = value.items() if isinstance(value, dict) else ()
        return {path for key, each in items for path in (above + key, *paths(each, f"{above}{key}."))}

    found = paths(json.loads(wocbots(*words.split(), "--json").out))
    assert_kept(JSON_KEYS[words], found, command_of(words) + ": {}")


@pytest.mark.parametrize("traits", TRAITS)
def test_policies_and_shapes_keep_their_names(traits, folder, wocbots):
    flags = "--rules=paper", "--epochs=1", "--agent=score", "--agent=age", "--out=a.crowd"
    result = wocbots(
        "fit", "train.csv", "--target=default", *flags, *(f"--trait={each}" for each in kept(traits))
    )
    assert result.ok, result.error
