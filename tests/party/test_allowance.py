"""What a cheating aggregator can ask of a party is logged and bounded, and an honest one is not refused."""

import asyncio
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.consortium import Consortium
from wocbots.errors import InputError, LimitError, StateError, UnreachableError
from wocbots.party.allowance import DAY, QUESTIONS_A_TRAINING
from wocbots.party.terms import Terms
from wocbots.store.party.store import PartyStore

pytestmark = pytest.mark.usefixtures("quick_cryptography")

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"id": [f"C{n}" for n in range(300)], **{each: RANDOM.normal(size=300) for each in "ab"}})
ROWS["y"] = (2 * ROWS.a + ROWS.b + RANDOM.logistic(size=300) > 0).astype(int)


@pytest.fixture
def consortium(tmp_path):
    """It has trained once, and the bank allows three trainings."""
    with Consortium(tmp_path) as consortium:
        consortium.serve_aggregator()
        for party, column in ("bank", "a"), ("shop", "b"):
            ROWS[["id", column]].to_csv(consortium.file_of(party), index=False)
            consortium.serve_party(party, terms=Terms(trainings_a_month=3 if party == "bank" else 99))
        train(consortium)
        yield consortium


def train(consortium):
    return consortium.client().train(ROWS, target="y", id_column="id", everyone=True)


def logged(consortium):
    consortium.kill("bank")  # which writes its log
    store = PartyStore(consortium.folder / "bank/bank.models", read_only=True)
    return store.trainings(), list(store.askings())


def first_stage(consortium, version=""):
    """Return the requests of an honest holdout run, and the answers to them."""
    sums, answers = (consortium.sent("bank", each)[:3] for each in ("sum_labels", "learn_from_sums"))
    return [replace(each.request, version=version) for each in sums], [each.answers for each in answers]


def test_trainings_past_the_limit_are_refused_on_any_node_until_a_month_has_passed(consortium, wocbots):
    train(consortium)
    consortium.restart("bank")
    train(consortium)
    consortium.kill("bank")
    consortium.serve_party("bank#2", terms=Terms(trainings_a_month=3))
    spent = consortium.client().status().label_budget
    with pytest.raises(
        UnreachableError, match=r"bank failed: it has had the 3 trainings .* --trainings-a-month"
    ):
        train(consortium)
    assert consortium.client().status().label_budget == spent
    assert consortium.client().predict(ROWS[:3])["absent"].fillna("").eq("").all()
    consortium.clock.advance(31 * DAY)
    assert train(consortium).live
    shown = json.loads(wocbots("asked", consortium.folder / "bank/bank.models", "--json").out)["trainings"]
    assert [each["refused"] for each in shown] == [False, True, False, False, False]


def test_runs_that_skip_the_matching_are_logged_and_counted(consortium):
    (request, *_), _ = first_stage(consortium)
    training = consortium.nodes["bank"].training
    for _ in range(2):
        consortium.run(training.sum_labels(request))
    with pytest.raises(LimitError):
        consortium.run(training.sum_labels(request))
    trainings, askings = logged(consortium)
    assert [(each.rows, each.refused) for each in trainings] == [(300, True), *[(300, False)] * 3]
    assert len(askings) >= 2 and all(set(each.ids) == set(ROWS.id) for each in askings)


def test_one_run_gives_each_stage_once_and_has_no_more_stages(consortium):
    (first, second, _), (answers, *_) = first_stage(consortium)
    training = consortium.nodes["bank"].training
    with pytest.raises(InputError, match="at most 3 stages"):
        consortium.run(training.sum_labels(replace(first, stages=1000)))
    consortium.run(training.sum_labels(first))
    consortium.run(training.learn_from_sums("", answers))
    with pytest.raises(InputError, match="has sent no sums"):
        consortium.run(training.learn_from_sums("", answers))
    consortium.run(training.sum_labels(second))
    with pytest.raises(StateError, match="doesn't follow"):
        consortium.run(training.sum_labels(second))


def test_earlier_questions_that_are_asked_again_use_the_allowance_up(consortium):
    (first, *_), (answers, *_) = first_stage(consortium)
    briefing = first.briefings["bank"]
    again = replace(answers["bank"][0], changes=briefing.offer.labels)
    flood = {"bank": replace(briefing, earlier=[again] * 2 * QUESTIONS_A_TRAINING)}
    with pytest.raises(LimitError):
        consortium.run(consortium.nodes["bank"].training.sum_labels(replace(first, briefings=flood)))


def test_probing_second_thoughts_after_a_run_uses_the_allowance_up(consortium):
    training, probe = consortium.nodes["bank"].training, consortium.sent("bank", "rethink")[0]
    for request, answers in zip(*first_stage(consortium), strict=True):
        consortium.run(training.sum_labels(request))
        consortium.run(training.learn_from_sums("", answers))

    async def probe_often():
        asked = (training.rethink("bank", probe.stage, probe.heard) for _ in range(3 * QUESTIONS_A_TRAINING))
        return await asyncio.gather(*asked, return_exceptions=True)

    answered = [each for each in consortium.run(probe_often()) if not isinstance(each, LimitError)]
    assert len(answered) == 2 * QUESTIONS_A_TRAINING - 3


def test_the_log_names_the_ids_that_were_asked_about_most(consortium, wocbots, monkeypatch):
    monkeypatch.setattr("wocbots.store.party.asked.ENTRIES_A_PAGE", 2)
    for _ in range(3):
        consortium.client().predict(ROWS[7:9])
    consortium.client().predict(ROWS[8:9])
    consortium.kill("bank")
    models = consortium.folder / "bank/bank.models"
    assert "asked about most: C8 (5 times), C7 (4 times), " in wocbots("asked", models).out
    assert "asked about most" not in wocbots("asked", models, "--until=2020-01-01").out


def test_a_round_gives_each_second_thought_once_and_a_reused_round_is_logged_again(consortium):
    consortium.client().predict(ROWS[:2])
    rounds, thought = consortium.nodes["bank"].rounds, consortium.sent("bank", "update_prediction")[0]
    rows = replace(consortium.sent("bank", "truth")[0].rows, round="same")
    for _ in range(12):
        consortium.run(rounds.truth(rows))
        consortium.run(rounds.update_prediction("same", "bank", 1, thought.heard, False))
    with pytest.raises(InputError, match="in this round already"):
        consortium.run(rounds.update_prediction("same", "bank", 1, thought.heard, False))
    consortium.run(rounds.truth(replace(rows, ids=["C7", "C8"])))
    entries = [sorted(each.ids) for each in logged(consortium)[1] if each.round == "same"]
    assert entries == [["C7", "C8"], *[["C0", "C1"]] * 3]
