"""Each label is summed once, and each person's loss has a ceiling."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.consortium import Consortium
from wocbots.data.arrays import sigmoid
from wocbots.errors import InputError, StateError, UnreachableError
from wocbots.privacy.budget import epsilon_of, rho_of
from wocbots.privacy.ledger import DAY, Ledger
from wocbots.reports.status import status_text
from wocbots.reports.training import training_text
from wocbots.training.hidden_labels.shares import FOR_THE_COUNT

pytestmark = pytest.mark.usefixtures("quick_cryptography")

TRAIN = {"target": "bad", "id_column": "id", "everyone": True}


def customers(rows):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": [f"c{row}" for row in range(rows)], "risk": random.normal(size=rows).round(3)}
    )
    table["product"] = random.choice(["a", "b", "c", "d", "e", "f", "g", "h"], rows)
    return table.assign(bad=(random.random(rows) < sigmoid(1.5 * table["risk"] - 1)).astype(int))


EVERYONE = customers(1500)
FIRST = EVERYONE[:1000]


@pytest.fixture
def lender(tmp_path):
    with Consortium(tmp_path) as lender:
        EVERYONE[["id", "risk", "product"]].to_csv(lender.file_of("shop"), index=False)
        lender.serve_aggregator()
        lender.serve_party("shop")
        yield lender


def train(lender, labels=FIRST, question="", **options):
    client = lender.client(question=question)
    return client.train(labels.drop(columns=["risk", "product"]), **TRAIN | options)


def totals(lender):
    """Return each person's epsilon so far, from the least to the most."""
    ledger = Ledger(entries := lender.run(lender.aggregator.store.ledger.entries()))
    rhos, counts = np.unique(ledger.totals(entries).round(9), return_counts=True)
    return np.repeat([epsilon_of(rho) for rho in rhos], counts)


def offered(lender):
    """Return the ids whose labels the shop was asked to sum since this was last called."""
    requests = [each.request for each in lender.sent("shop", "sum_labels") if not each.request.stage]
    lender.calls["shop"].clear()
    return sorted(
        each.given.rows.ids[row]
        for each in requests
        if (offer := each.briefings["shop"].offer)
        for row in offer.rows
    )


def test_every_row_is_summed_once_and_a_retraining_asks_only_about_new_rows(lender):
    train(lender)
    assert offered(lender) == sorted(FIRST["id"])
    report = train(lender, EVERYONE.sample(frac=1, random_state=0))
    assert offered(lender) == sorted(EVERYONE["id"][1000:])
    assert totals(lender) == approx(np.full(1500, 4))
    assert report.scores.rows == 300 and report.scores.roc_auc > 0.75
    text = training_text(report, "")
    assert "labels of 1,500 people" in text and "ε = 4.00 in the last 365 days, and ε = 4.00 in all" in text
    assert 0 < report.bits[0].bits <= report.bits[0].limit < 500 / 4


def test_the_holdout_run_is_sent_no_answer_about_a_row_that_it_is_scored_on(lender):
    train(lender)
    train(lender, EVERYONE)
    runs = [each.request for each in lender.sent("shop", "sum_labels") if not each.request.stage]
    holdout, last_pass = runs[2:]
    (earlier,) = holdout.briefings["shop"].earlier
    assert len(earlier.rows) == 800 and not holdout.given.held_back[earlier.rows].any()
    assert [len(each.rows) for each in last_pass.briefings["shop"].earlier] == [800, 200, 400]


def test_a_person_with_twelve_rows_loses_no_more_than_one_with_one(lender):
    homes = np.where(np.arange(1000) < 600, np.arange(1000) // 12, np.arange(1000))
    report = train(lender, FIRST.assign(home=homes), group="home")
    assert (report.epsilon, report.label_budget.people) == (approx(4), 450)
    assert totals(lender).min() > 3.5


def test_a_group_is_known_again_by_its_name_though_all_its_ids_are_new(lender):
    for start in (0, 700):
        report = train(lender, EVERYONE[start : start + 700].assign(home=np.arange(700)), group="home")
    assert report.label_budget.people == 700
    assert report.label_budget.epsilon == approx(epsilon_of(rho_of(4) + (rho_of(8) - rho_of(4)) / 12))


def test_dropping_old_rows_costs_nothing_until_half_of_them_are_gone(lender):
    train(lender)
    assert train(lender, FIRST[300:]).epsilon == 0
    assert train(lender, FIRST[700:]).epsilon == approx(4)
    assert np.count_nonzero(totals(lender) > 4.001) == 300


def test_a_correction_is_learned_and_costs_only_those_who_were_corrected(lender):
    def risk_of_product():
        return (
            lender.client().predict(EVERYONE[EVERYONE["product"] == "a"], what_if=True)["probability"].mean()
        )

    train(lender)
    before, wrong = risk_of_product(), (FIRST["product"] == "a") & (FIRST["bad"] == 0)
    lender.calls["shop"].clear()
    train(lender, FIRST.assign(bad=FIRST["bad"] + wrong))
    assert risk_of_product() > before + 0.3
    assert np.count_nonzero(totals(lender) > 4.001) == wrong.sum()
    (earlier,) = lender.sent("shop", "sum_labels")[0].request.briefings["shop"].earlier
    assert len(earlier.changes) == 800 * 66  # so the shop can't tell whose label changed
    assert train(lender, FIRST.assign(bad=FIRST["bad"] + wrong)).epsilon == 0


def test_a_few_corrections_cost_nothing(lender):
    train(lender)
    assert train(lender, FIRST.assign(bad=FIRST["bad"] ^ (np.arange(1000) < 5).astype(int))).epsilon == 0


def test_a_new_column_spends_again_and_a_dropped_one_does_not(lender):
    def export(*columns):
        lender.kill("shop")
        EVERYONE.assign(age=np.arange(1500) % 60)[["id", *columns]].to_csv(
            lender.file_of("shop"), index=False
        )
        lender.serve_party("shop", accept_change=True)

    train(lender)
    export("risk")
    report = train(lender)
    assert report.epsilon == 0 and report.scores.roc_auc > 0.75
    export("risk", "age")
    assert train(lender).label_budget.epsilon == approx(epsilon_of((2 - FOR_THE_COUNT) * rho_of(4)))


def test_a_party_that_lost_its_models_is_sent_its_answers_again_at_no_cost(lender):
    first = train(lender)
    lender.kill("shop")
    for path in lender.file_of("shop").parent.glob("shop.models*"):
        path.unlink()
    lender.serve_party("shop")
    again = train(lender)
    assert (again.epsilon, again.scores.roc_auc) == (0, approx(first.scores.roc_auc))
    lender.kill("shop")
    for suffix in (".seal", ".models"):
        lender.file_of("shop").with_suffix(suffix).unlink()
    lender.serve_party("shop")
    report = train(lender)
    assert report.epsilon == approx(4) and "no longer has the key" in report.notes[0]


def test_a_failed_training_says_what_it_spent_and_its_retry_pays_only_the_rest(lender):
    def fail(call, answer):
        if call.request.stage == 1:
            raise ConnectionError("the line dropped")
        return answer

    lender.scripts["shop"]["sum_labels"] = fail
    with pytest.raises(UnreachableError, match=r"had spent ε = [23]\.\d\d"):
        train(lender)
    lender.scripts["shop"].clear()
    lender.restart("shop")
    train(lender)
    assert totals(lender) == approx(np.full(1000, 4))


def test_people_at_the_ceiling_are_left_out_and_a_training_of_only_those_says_when_it_can_be_done(lender):
    def ask(question, rows=FIRST):
        return train(lender, rows.rename(columns={"bad": question}), target=question, candidate=True)

    ask("zero"), ask("one"), ask("two")
    day = pd.Timestamp(lender.clock.machine.time() + 366 * DAY, unit="s")
    with pytest.raises(StateError, match=rf"All 1,000 people .* from {day:%Y-%m-%d}.* --epsilon 2,"):
        ask("three")
    report = ask("three", EVERYONE)
    assert (report.left_out, report.label_budget.epsilon) == (1000, approx(epsilon_of(3 * rho_of(4))))
    assert "would have passed the ceiling: 1,000" in status_text(lender.client().status(), "")
    lender.clock.advance(366 * DAY)
    lender.restart("shop")
    budget = ask("four").label_budget
    assert (budget.year_epsilon, budget.epsilon) == (approx(4), approx(epsilon_of(4 * rho_of(4))))


def test_no_caller_may_ask_for_more_than_the_ceiling(lender):
    with pytest.raises(InputError, match="nobody may lose more than ε = 8"):
        lender.client("job", "client", ["train"]).train(FIRST[["id", "bad"]], **TRAIN, epsilon=1e6)
    assert lender.client().status().label_budget is None


def test_forgetting_erases_a_label_and_keeps_its_cost(lender):
    train(lender)
    lender.client().forget(*(gone := FIRST["id"][FIRST["bad"] == 1][:20]))
    cohorts = {each.cohort for each in lender.run(lender.aggregator.store.ledger.entries())}
    assert sum(each.labels.sum() for each in cohorts) == FIRST["bad"].sum() - 20
    assert train(lender, FIRST[~FIRST["id"].isin(gone)]).epsilon == 0
    assert totals(lender) == approx(np.full(1000, 4))


def test_a_greater_epsilon_costs_only_the_difference_and_a_smaller_one_nothing(lender):
    train(lender, epsilon=1)
    assert train(lender, epsilon=4).epsilon == approx(epsilon_of(rho_of(4) - rho_of(1)))
    assert train(lender, epsilon=2).epsilon == 0
    assert totals(lender) == approx(np.full(1000, 4))


def test_naming_the_groups_later_shows_what_each_had_really_lost_and_can_be_undone(lender):
    train(lender)
    budget = train(lender, FIRST.assign(home=np.arange(1000) // 2), group="home").label_budget
    assert (budget.people, budget.epsilon) == (500, approx(epsilon_of(4 * rho_of(4))))
    assert train(lender, group="id").label_budget.people == 1000


def test_a_training_without_the_groups_still_counts_each_group_as_one_person(lender):
    train(lender, FIRST.assign(home=np.arange(1000) // 4), group="home")
    report = train(lender, FIRST.rename(columns={"bad": "left"}), target="left", question="left", group="")
    assert (report.epsilon, report.label_budget.people) == (approx(4), 250)
    assert any("still share one person's privacy budget" in note for note in report.notes)


def test_two_questions_share_what_is_left_for_people_who_come_back(lender):
    for start in (0, 700):
        for name in ("bad", "left"):
            rows = EVERYONE[start : start + 700].assign(home=np.arange(700)).rename(columns={"bad": name})
            budget = train(lender, rows, target=name, question=name, group="home").label_budget
    assert budget.epsilon == approx(epsilon_of(2 * rho_of(4) + (rho_of(8) - 2 * rho_of(4)) / 12))
