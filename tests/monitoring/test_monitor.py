"""`monitor` and `status` on the decisions that an aggregator has stored, for every task."""

import asyncio
import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics

from aggregator_service.monitor_metrics import MonitorMetrics
from tests.cluster import eventually
from tests.consortium import Consortium
from tests.made_up.monthly_rows import monthly
from tests.made_up.policies import COLUMNS, QUESTIONS, policies
from tests.store.on_disk import query
from wocbots.aggregator.records.upkeep import UpkeepOptions
from wocbots.client.local import LocalCrowd
from wocbots.crowd.crowd import Settings
from wocbots.data.ids.digests import digests
from wocbots.errors import DeniedError, InputError
from wocbots.monitoring.report import MonitorReport
from wocbots.rpc.messages.fields import from_message, to_message
from wocbots.store.crowd.decision_columns import Group
from wocbots.store.location import locate
from wocbots.store.operations.retention import Retention
from wocbots.store.restoring import restore
from wocbots.store.store import Store
from wocbots.v1 import aggregator_pb2, explanation_pb2, monitor_pb2, records_pb2

pytestmark = pytest.mark.filterwarnings("ignore::wocbots.errors.VerdictWarning")

TASKS = {"binary": {"target": "claimed"}, **QUESTIONS}
ROWS = policies(1100).assign(claimed=lambda rows: np.where(rows["claims"] > 3, "yes", "no"))
KNOWN, NEW = ROWS[:500], ROWS[500:].reset_index(drop=True)
BRIEFLY = Settings(epochs=2)
LAST_YEAR = "2020-05"
BLOCK = "wocbots.store.crowd.decision_columns.DECISIONS_A_BLOCK"


@pytest.fixture(scope="module")
def decided(tmp_path_factory):
    """For each task: 300 decisions of long ago with all their outcomes, and 300 of now with 100 outcomes.

    The garage has no record of one policy in ten. The last ten are asked one by one, while the town is away.
    """
    with Consortium(tmp_path_factory.mktemp("monitor")) as consortium:
        consortium.serve_aggregator(in_house=list(COLUMNS))
        for party, column in COLUMNS.items():
            held = ROWS[ROWS.index % 10 > 0] if party == "garage" else ROWS
            held[["id", column]].to_csv(consortium.file_of(party), index=False)
            consortium.serve_party(party)
        clients = {task: consortium.client(question=task) for task in TASKS}
        for task, client in clients.items():
            client.train(KNOWN, id_column="id", task=task, settings=Settings(epochs=15), **TASKS[task])
            client.predict(NEW[:300][["id", "years"]])
        query(consortium.crowd, f"UPDATE rounds SET held_at = '{LAST_YEAR}-31 23:59:59'")
        for client in clients.values():
            client.predict(NEW[300:590][["id", "years"]])
        consortium.stop("town")
        for client in clients.values():
            for row in range(590, 600):
                client.predict(NEW[row : row + 1][["id", "years"]])
            client.report_outcomes(NEW[:400])
    return consortium


def pack(location):
    """Pack the decisions, as an aggregator does once there are enough. Return how many are packed."""
    with Store.held(location) as store:
        while asyncio.run(store.upkeep.pack_decisions()):
            pass
    groups = query(location, "SELECT length(records), figures, agents FROM decision_columns")
    return sum(size // Group(0, "", 0, 0, *shape).record.itemsize for size, *shape in groups)


@pytest.fixture
def insurer(decided, tmp_path):
    with decided.copy_to(tmp_path) as consortium:
        consortium.serve_aggregator()
        yield consortium


def by_scikit_learn(task, stored):
    if task == "binary":
        labels, said = stored["outcome"] == "yes", stored["probability"]
        return {"roc_auc": metrics.roc_auc_score(labels, said), "log_loss": metrics.log_loss(labels, said)}
    if task == "multiclass":
        said = stored.filter(like="probability_")
        accuracy = metrics.accuracy_score(stored["outcome"], stored["prediction"])
        return {"d2": metrics.d2_log_loss_score(stored["outcome"], said), "accuracy": accuracy}
    labels, said = stored["outcome"].astype(float), stored["value"]
    scores = {"mean_absolute_error": metrics.mean_absolute_error(labels, said)}
    if task == "regression":
        return scores | {"d2": metrics.r2_score(labels, said)}
    years, power = NEW.set_index("id")["years"][stored["id"]].to_numpy(), 1 if task == "poisson" else 1.5
    ours, guessing = (
        metrics.mean_tweedie_deviance(labels, each, power=power)
        for each in (said, years * labels.sum() / years.sum())
    )
    return scores | {"d2": 1 - ours / guessing}


def assert_agrees(client, task):
    periods, stored = client.monitor().periods, client.decisions()
    months = stored.groupby(stored["decided_at"].str[:7])
    assert [each.period for each in periods] == list(months.groups)
    for period, (_, rows) in zip(periods, months, strict=True):
        known, said = rows[rows["outcome"] != ""], rows["value" if "value" in rows else "probability"]
        assert (period.decisions, period.outcomes) == (len(rows), len(known))
        assert period.absent == (rows["absent"] != "").sum()
        assert period.quantiles == approx(said.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).tolist())
        expected = by_scikit_learn(task, known)
        assert {name: (vars(period) | period.measures)[name] for name in expected} == approx(expected)
    return periods


@pytest.mark.parametrize("task", TASKS)
def test_every_task_agrees_with_scikit_learn(insurer, command_as, task):
    whole, partial = assert_agrees(client := insurer.client(question=task), task)
    assert (whole.complete, partial.complete, partial.known) == (True, False, approx(1 / 3))
    assert [vars(each) for each in partial.absences] == [
        {"name": "garage", "away": 0, "no_record": 30},
        {"name": "town", "away": 10, "no_record": 0},
    ]
    report = client.monitor()
    value, low, high = whole.score(report.score)
    assert (
        low < value < high and f"{value:.3f} ({low:.3f} to {high:.3f})" in command_as(client, "monitor").out
    )
    assert from_message(to_message(report, monitor_pb2.MonitorResponse), MonitorReport) == report
    assert LocalCrowd(insurer.crowd, task).monitor() == report


@pytest.mark.parametrize("task", TASKS)
def test_only_yes_or_no_is_said_to_have_a_threshold(insurer, command_as, task):
    client, expected = insurer.client(question=task), 0.5 if task == "binary" else None
    assert client.decisions()["threshold"].isna().all() == (task != "binary")
    assert {each["threshold"] for each in json.loads(command_as(client, "releases", "--json").out)} == {
        expected
    }
    newest, *_ = json.loads(command_as(client, "decisions", "--json").out)
    assert newest["quantity"] == client.monitor().quantity
    for answer, kind in [
        (client.releases()[0], records_pb2.Release),
        (client.explain(NEW["id"][1]), explanation_pb2.Explanation),
        (client.describe(), aggregator_pb2.DescribeResponse),
    ]:
        assert answer.threshold == from_message(to_message(answer, kind), type(answer)).threshold == expected


@pytest.mark.parametrize("block", [7, 700])
def test_packing_changes_no_figure(decided, location, monkeypatch, block):
    restore(decided.crowd, location)
    before = [LocalCrowd(decided.crowd, task).monitor() for task in TASKS]
    monkeypatch.setattr(BLOCK, block)
    assert 3000 - block < pack(location) < 3000
    for task, report in zip(TASKS, before, strict=True):
        for period, expected in zip(
            LocalCrowd(location, task).monitor().periods, report.periods, strict=True
        ):
            assert (period.decisions, period.absences) == (expected.decisions, expected.absences)
            assert period.measures == approx(expected.measures) and period.quantiles == expected.quantiles


def test_an_aggregator_packs_by_itself_and_a_restore_forgets_what_was_packed(decided, tmp_path, monkeypatch):
    monkeypatch.setattr(BLOCK, 1)
    monkeypatch.setattr("wocbots.aggregator.records.upkeep.INDEX_SECONDS", 0.01)
    with decided.copy_to(tmp_path) as insurer:
        insurer.serve_aggregator()
        eventually(lambda: query(insurer.crowd, "SELECT max(block) FROM decision_columns") == [(3000,)])
        insurer.client().backup(backup := tmp_path / "backup")
        insurer.client().forget(NEW["id"][0], NEW["id"][599])
    restore(backup, insurer.crowd)
    assert [each.decisions for each in assert_agrees(LocalCrowd(insurer.crowd), "binary")] == [299, 299]
    packed = b"".join(each for (each,) in query(insurer.crowd, "SELECT records FROM decision_columns"))
    assert [digests([NEW["id"][row]]).tobytes() in packed for row in (0, 1, 599)] == [False, True, False]


def test_requests_that_no_agent_answered_are_counted_and_packed(insurer, monkeypatch):
    clients = [insurer.client(question=task) for task in TASKS]
    for client in clients:
        for ids in ["one"], ["two", "three"]:
            client.predict(NEW[: len(ids)][["years"]].assign(id=ids))
    sizes = query(insurer.crowd, "SELECT DISTINCT length(opinions) FROM rounds WHERE first_decision > 3000")
    assert sizes == [(0,)]
    monkeypatch.setattr(BLOCK, 1)
    while insurer.run(insurer.aggregator.store.upkeep.pack_decisions()):
        pass
    assert {sum(each.decisions for each in client.monitor().periods) for client in clients} == {603}


@pytest.mark.parametrize(("task", "block"), [("binary", 1), ("poisson", 700), ("poisson", 10_000)])
def test_it_stays_true_after_forgetting_correcting_and_a_retention(insurer, monkeypatch, task, block):
    monkeypatch.setattr(BLOCK, block)
    while insurer.run(insurer.aggregator.store.upkeep.pack_decisions()):
        pass
    client = insurer.client(question=task)
    client.forget(*NEW["id"][5:25], NEW["id"][599])
    client.report_outcomes(NEW[30:60].assign(claimed="yes", claims=9), recurring=False)
    assert [each.decisions for each in assert_agrees(client, task)] == [280, 299]
    insurer.kill("aggregator")
    insurer.serve_aggregator(upkeep=UpkeepOptions(Retention(days=90), trust_clock=True))
    insurer.run(insurer.aggregator.upkeep.expiry.tick())
    assert [each.decisions for each in assert_agrees(client, task)] == [299]


@pytest.mark.slow
def test_postgresql_gives_the_same_months_and_scores(decided, postgres_url):
    restore(decided.crowd, database := locate(postgres_url))
    for task in ("binary", "tweedie"):
        ours, theirs = LocalCrowd(decided.crowd, task), LocalCrowd(database, task)
        assert (ours.monitor(), ours.status().performance) == (theirs.monitor(), theirs.status().performance)


def test_a_file_decides_each_outcomes_row_as_of_its_date(tmp_path, wocbots, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monthly(60, 6).to_csv("known.csv", index=False)
    monthly(40, 3, seed=1, first_month="2025-12").to_csv("later.csv", index=False)
    assert wocbots(
        "fit", "known.csv", "--target=default", "--id=id", "--time=month", "--epochs=2", "--out=a.crowd"
    ).ok
    assert wocbots("monitor", "a.crowd").out.startswith("No decision is stored.")
    for counts in ("120 new", "120 known already"):
        assert counts in wocbots("outcomes", "a.crowd", "later.csv").out
    periods = json.loads(wocbots("monitor", "a.crowd", "--since=2026-01", "--json").out)["periods"]
    assert [(each["period"], each["decisions"], each["known"]) for each in periods] == [
        ("2026-01", 40, 1),
        ("2026-02", 40, 1),
    ]


def test_a_prediction_is_scaled_to_the_exposure_that_its_outcome_had(insurer):
    client = insurer.client(question="poisson")
    before = client.monitor().periods[0]
    client.report_outcomes(NEW[:300].assign(years=NEW["years"] / 2), recurring=False)
    after = client.monitor().periods[0]
    assert (after.expected, after.mean_prediction) == approx((before.expected / 2, before.mean_prediction))
    assert "run too low" in after.warnings[0] and not before.warnings


def test_outcomes_that_are_held_count_and_a_note_says_so(insurer):
    client = insurer.client()
    assert not client.monitor().notes
    swapped = NEW[:400].assign(claimed=NEW["claimed"][:400].map({"yes": "no", "no": "yes"}))
    assert client.report_outcomes(swapped, recurring=False).held
    assert assert_agrees(client, "binary")[0].roc_auc < 0.5
    assert "400 outcomes" in client.monitor().notes[0]


def test_months_can_be_chosen_and_a_mistake_is_named(insurer, command_as):
    client = insurer.client()
    (period,) = json.loads(command_as(client, "monitor", f"--until={LAST_YEAR}", "--json").out)["periods"]
    assert (period["period"], period["decisions"], period["outcomes"]) == (LAST_YEAR, 300, 300)
    assert len(client.monitor(since=pd.Timestamp("2020-05-31")).periods) == 2
    assert command_as(client, "monitor", "--until=2020-04").out == "No stored decision is of those months.\n"
    for months, words in [
        ({"since": "May"}, "not a month"),
        ({"since": "2021-01", "until": "2020-12"}, "Swap"),
    ]:
        with pytest.raises(InputError, match=words):
            client.monitor(**months)
    with pytest.raises(DeniedError):
        insurer.client("web", "client", ["explain", "outcomes"]).monitor()


def test_decisions_on_other_labels_are_left_out_and_counted(insurer):
    for party in COLUMNS:
        insurer.serve_party(party)
    insurer.kill("aggregator")
    insurer.serve_aggregator(in_house=list(COLUMNS))
    flipped = {
        "target": "claimed",
        "positive": "no",
        "everyone": True,
        "candidate": True,
        "settings": BRIEFLY,
    }
    insurer.client().promote(insurer.client().train(KNOWN, id_column="id", **flipped).release)
    report = insurer.client().monitor()
    assert not report.periods and "600 decisions" in report.notes[0]
    assert not insurer.client().status().performance.scores


def test_metrics_give_the_last_year_and_no_score_of_an_incomplete_month(insurer):
    def scraped():
        families = MonitorMetrics(insurer.aggregator, insurer._loop).collect()
        return {
            each.name: each.value
            for family in families
            for each in family.samples
            if each.labels["question"] == "binary"
        }

    partial = scraped()
    assert partial["wocbots_month_outcomes_known"] == approx(1 / 3) and "wocbots_month_score" not in partial
    insurer.client().report_outcomes(NEW[400:])
    assert scraped()["wocbots_month_score"] == insurer.client().monitor().periods[-1].roc_auc


def test_status_gives_each_agent_its_own_score(insurer, command_as):
    client = insurer.client()
    scores = client.status().performance.scores
    said = [{each.name: each.first_opinion for each in client.explain(row).agents} for row in NEW["id"][:400]]
    for name, opinions in pd.DataFrame(said).items():
        labels = NEW["claimed"][:400][opinions.notna()] == "yes"
        assert scores[name] == approx(metrics.roc_auc_score(labels, opinions.dropna()), abs=0.005)
    text = command_as(client, "status").out
    assert "ROC AUC alone" in text and f"{scores['driver']:.3f}" in text and "right" not in text
    assert insurer.client("web", "client").status().performance is None


@pytest.mark.parametrize("task", TASKS)
def test_worth_rests_on_the_held_out_rows_and_the_outcomes(insurer, task):
    worths = insurer.client(question=task).status().performance.worths
    held_out = insurer.aggregator.store.about(task).live.worths
    assert set(worths) == set(COLUMNS) and worths["driver"].low > 0
    for party, worth in worths.items():
        assert (worth.held_out_rows, worth.outcomes) == (held_out[party].held_out_rows, 400)
        assert worth.high - worth.low < held_out[party].high - held_out[party].low


def test_a_retraining_reports_the_worth_that_status_holds(insurer):
    insurer.kill("aggregator")
    insurer.serve_aggregator(in_house=list(COLUMNS))
    for party in COLUMNS:
        insurer.serve_party(party)
    report = insurer.client().train(KNOWN, id_column="id", target="claimed", everyone=True, settings=BRIEFLY)
    worths = insurer.client().status().performance.worths
    assert {each.party: (each.adds, each.outcomes) for each in report.parties} == {
        party: (each.adds, 400) for party, each in worths.items()
    }
