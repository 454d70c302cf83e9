"""Outcomes of classes, numbers, counts and amounts, with three in-house parties in one process."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from aggregator_service.grpc.servicer import unpack_outcomes
from aggregator_service.http.bodies import OutcomesRequest
from tests.consortium import Consortium
from tests.made_up.policies import COLUMNS, QUESTIONS, policies
from wocbots.crowd.answers import Decision, Outcome
from wocbots.data.columns.column import Labels
from wocbots.errors import InputError
from wocbots.rpc.messages.fields import from_message, to_message
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import records_pb2

pytestmark = pytest.mark.usefixtures("quick_matching")

KNOWN, LATER = policies(2000), policies(2000, seed=1)
NEW = LATER[:500]
NUMBERS = ("regression", "poisson", "tweedie")
every_task = pytest.mark.parametrize("task", QUESTIONS)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Each question has decided NEW. The garage has no record of one policy in ten."""
    with Consortium(tmp_path_factory.mktemp("outcomes")) as consortium:
        consortium.serve_aggregator(in_house=list(COLUMNS))
        for party, column in COLUMNS.items():
            held = np.arange(4000) % 10 >= (party == "garage")
            pd.concat([KNOWN, LATER])[["id", column]][held].to_csv(consortium.file_of(party), index=False)
            consortium.serve_party(party)
        for task, question in QUESTIONS.items():
            client = consortium.client(question=task)
            client.train(KNOWN, id_column="id", task=task, **question)
            client.predict(NEW[["id", "years"]])
    return consortium


@pytest.fixture
def insurer(trained, tmp_path):
    with trained.copy_to(tmp_path) as consortium:
        consortium.serve_aggregator(in_house=list(COLUMNS))
        yield consortium


def serve(insurer, *parties):
    for party in parties:
        insurer.serve_party(party)


def changed(task, change, rows=NEW):
    name = QUESTIONS[task]["target"]
    return rows.assign(**{name: change(rows[name])})


@every_task
def test_outcomes_reweight_once_and_can_be_corrected_and_forgotten(insurer, task):
    client, name = insurer.client(question=task), QUESTIONS[task]["target"]
    first = client.report_outcomes(changed(task, lambda labels: labels.where(labels.index > 9, labels[10])))
    assert (first.new, first.live, first.held, first.suspended) == (500, True, "", {})
    second, again = client.report_outcomes(NEW), client.report_outcomes(NEW)
    assert second.corrected == (NEW[name][:10] != NEW[name][10]).sum() and second.release > first.release
    assert (again.repeated, again.release) == (500, 0)
    assert client.decisions()["outcome"].astype(NEW[name].dtype).tolist() == NEW[name].tolist()
    records = {each.name: each.record for each in client.status().members}
    assert [records[each].outcomes for each in COLUMNS] == [500, 450, 500]
    assert all(each.prior_accuracy == approx(each.accuracy, abs=0.09) for each in records.values())
    assert client.forget(NEW["id"][0]).outcomes == 1 and client.status().outcomes == 499


@pytest.mark.parametrize("task", ["poisson", "tweedie"])
def test_a_count_is_weighed_by_its_own_exposure(insurer, task):
    serve(insurer, *COLUMNS)
    client = insurer.client(question=task)
    rates = [client.predict(NEW[["id"]], what_if=True)["prediction"].mean()]
    for years in (NEW["years"], 2 * NEW["years"]):
        receipt = client.report_outcomes(NEW.assign(years=years))
        rates.append(client.predict(NEW[["id"]], what_if=True)["prediction"].mean())
    assert (receipt.corrected, receipt.suspended) == (500, {})
    # The same claims then arose in 3,000 policies' worth of time, and not 2,500.
    assert rates[1] == approx(rates[0], rel=0.05) and rates[2] / rates[1] == approx(2500 / 3000, abs=0.03)


@every_task
def test_a_decision_has_the_figures_that_were_given(insurer, task):
    serve(insurer, *COLUMNS)
    client = insurer.client(question=task)
    given = client.predict(LATER[500:505][["id", "years"]]).rename(columns={"prediction": "value"})
    figures = given.select_dtypes(float).reset_index(drop=True)
    assert figures.shape[1] >= 3
    pd.testing.assert_frame_equal(client.decisions(last=5)[list(figures)], figures)
    decision = next(client.find_decisions())
    sent = from_message(to_message(decision, records_pb2.Decision), Decision)
    assert decision.threshold is None and sent == decision


@every_task
@pytest.mark.parametrize("present", [COLUMNS, ("driver", "town")], ids=["everyone", "one away"])
def test_only_a_liar_is_suspended(insurer, task, present):
    serve(insurer, *present)
    client = insurer.client(question=task)
    client.predict(LATER[500:1000][["id"]])
    honest = client.report_outcomes(LATER[500:1000])
    assert honest.live and not honest.suspended
    insurer.scripts["driver"]["truth"] = lambda call, said: replace(said, log_odds=-said.log_odds)
    client.predict(LATER[1000:1500][["id"]])
    lied = client.report_outcomes(LATER[1000:1500])
    assert lied.live and list(lied.suspended) == ["driver"]


@pytest.mark.parametrize(
    ("task", "change"),
    [
        ("regression", lambda each: each + 100),
        ("poisson", lambda each: 3 * each),
        ("tweedie", lambda each: each / 3),
    ],
)
def test_a_real_change_of_the_level_counts_and_suspends_no_one(insurer, task, change):
    receipt = insurer.client(question=task).report_outcomes(changed(task, change))
    assert (receipt.live, receipt.held, receipt.suspended) == (True, "", {})


@every_task
def test_a_one_sided_report_is_held_until_the_rest_come(insurer, task):
    client, labels = insurer.client(question=task), NEW[QUESTIONS[task]["target"]]
    first = labels == "fast" if task == "multiclass" else labels < client.decisions()["value"]
    word = '"fast"' if task == "multiclass" else "low"
    held = client.report_outcomes(NEW[first])
    assert not held.release and f"far more of them are {word}" in held.held
    whole = client.report_outcomes(NEW[~first])
    assert (whole.live, whole.held, whole.suspended) == (True, "", {})


@pytest.mark.parametrize(
    ("task", "change", "reason"),
    [
        ("multiclass", lambda each: each.replace({"fast": "slow", "slow": "fast"}), "mixed up"),
        ("regression", lambda each: 2e6 - each, "mixed up"),
        ("regression", lambda each: each / 1000, "and the training labels were from 999,"),
        ("poisson", lambda each: each.where(each.index != 7, 20270101), "is 20,270,101"),
        ("tweedie", lambda each: each / 100, "far lower than the crowd expected"),
        ("tweedie", lambda each: 0 * each, "far lower than the crowd expected"),
    ],
)
def test_an_absurd_report_is_held_until_it_is_corrected(insurer, task, change, reason):
    client = insurer.client(question=task)
    held = client.report_outcomes(changed(task, change))
    assert not held.release and not held.suspended and reason in held.held
    mended = client.report_outcomes(NEW)
    assert (mended.live, mended.held, mended.suspended) == (True, "", {})


@pytest.mark.parametrize(
    ("task", "cells", "message"),
    [
        ("multiclass", {"queue": "lost"}, 'the labels are "fast", "manual" and "slow"'),
        ("poisson", {"claims": "many"}, "many"),
        ("poisson", {"claims": -1}, "can't be negative"),
        ("poisson", {"claims": 0.5}, "a count is a whole number"),
        ("tweedie", {"years": 0}, "An exposure is above 0"),
        ("tweedie", {"years": None}, "exposure"),
    ],
)
def test_one_bad_outcome_stores_none(insurer, task, cells, message):
    client = insurer.client(question=task)
    with pytest.raises(InputError, match=message):
        client.report_outcomes(pd.concat([NEW[:5], NEW[5:6].assign(**cells)]))
    assert client.status().outcomes == 0


AMOUNTS = Labels("cost", task="tweedie", exposure="years")
CLASSES = Labels("queue", task="multiclass", classes=("fast", "manual", "slow"))


@pytest.mark.parametrize("amounts", [[1.234, 10.125], [1e-7, 3e22, 0], [0.1 + 0.2, 1234.5678901234567, 1000]])
def test_both_fronts_read_numbers_exactly(amounts):
    ids, expected = list("abc")[: len(amounts)], [Outcome(each, 0.125) for each in amounts]
    request = pb.ReportOutcomesRequest(
        ids=ids, labels=map(AMOUNTS.spelled, amounts), exposures=[0.125] * len(ids)
    )
    outcomes = [
        {"id": name, "outcome": each, "exposure": 0.125} for name, each in zip(ids, amounts, strict=True)
    ]
    for report in (unpack_outcomes(request, AMOUNTS), OutcomesRequest(outcomes=outcomes).report(AMOUNTS)):
        assert list(report.by_id.values()) == expected


def test_a_program_may_still_send_positive():
    request = pb.ReportOutcomesRequest(ids=["a", "b"], positive=[True, False])
    assert unpack_outcomes(request, Labels("repaid", "1", "0")).by_id == {"a": Outcome(1), "b": Outcome(0)}


@pytest.mark.parametrize(
    ("labels", "fields", "message"),
    [
        (CLASSES, {"positive": [True]}, "only for yes or no"),
        (CLASSES, {"labels": ["lost"]}, "the labels are"),
        (CLASSES, {"labels": ["fast"], "exposures": [1]}, "take none"),
        (AMOUNTS, {"labels": ["3"]}, "Give each outcome its exposure"),
        (AMOUNTS, {"labels": ["3"], "exposures": [0]}, "An exposure is above 0"),
        (AMOUNTS, {"labels": ["3"], "exposures": [np.inf]}, "years"),
        (AMOUNTS, {"labels": [""], "exposures": [1]}, r"labels\[0\] is blank"),
    ],
)
def test_a_request_that_does_not_suit_the_task_is_refused(labels, fields, message):
    with pytest.raises(InputError, match=message):
        unpack_outcomes(pb.ReportOutcomesRequest(ids=["a"], **fields), labels)
