import sqlite3
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from tests.samples import labels, loans, round_of, trained
from wocbots.casting import CrowdSpec, Role, plan_agents
from wocbots.crowd.answers import Outcome, agreed_outcomes
from wocbots.crowd.explain.explanation import explain
from wocbots.crowd.local_runner import LocalRunner
from wocbots.errors import InputError, NotFoundError, StateError
from wocbots.learners.networks.local_trainer import local_trainer
from wocbots.store import at_rest
from wocbots.store.crowd.decisions import Origin
from wocbots.store.operations import changes, queries
from wocbots.store.operations.outcome_intake import plan_intake
from wocbots.training.fitting import add_agents, training_rows_in

NEW = loans(200, 1)


@pytest.fixture(params=["deliberate", "paper"])
def rules(request):
    return request.param


@pytest.fixture
def opened(new_location, rules):
    """Opens a new crowd file that has decided NEW."""
    with ExitStack() as stack:

        def open_one(name="a"):
            trained(rules).save(location := new_location(name))
            file = stack.enter_context(at_rest.writing(location))
            decide(file, NEW)
            return file

        yield open_one


def decide(file, frame):
    crowd = file.crowd()
    transcript, tallied = round_of(LocalRunner(crowd, file.models(crowd)), frame)
    with file.transaction():
        file.decisions.add(
            crowd.version, frame["id"].tolist(), transcript, tallied.verdicts.probability, Origin("web")
        )
    return transcript


def take(file, outcomes, reweight=True):
    with file.transaction():
        for write in (intake := plan_intake(file, outcomes)).writes("bank"):
            write(file)
        file.outcomes.move_to_end(file.outcomes.out_of_order())
        if reweight and (reweighting := changes.after_outcomes(file)):
            reweighting.write(file)
    return intake.receipt


def report(file, frame, flip=False, recurring=None, decisions=(), reweight=True):
    ids, positive = frame["id"].tolist(), (labels(frame) ^ flip).tolist()
    return take(file, agreed_outcomes(ids, [*map(Outcome, positive)], decisions, recurring), reweight)


def remove(file, name):
    changes.after_removing(file, name).write(file, "operator")


def weights(file):
    trust = file.crowd().trust
    return trust.records, trust.advice, trust.pool and trust.pool.weights.tolist()


def test_outcomes_change_trust_and_a_repeat_counts_once(opened):
    file = opened()
    before = weights(file)
    assert report(file, NEW).new == 200
    after, version = weights(file), file.crowd().version
    decide(file, NEW)
    again = report(file, NEW)
    assert (again.new, again.repeated, again.corrected) == (0, 200, 0)
    assert before != after == weights(file) and file.crowd().version == version


def test_a_corrected_outcome_is_as_if_it_had_been_right_at_first(opened):
    wrong, right = opened("wrong"), opened("right")
    report(wrong, NEW, flip=np.arange(200) < 60)
    report(right, NEW)
    assert weights(wrong) != weights(right)
    assert report(wrong, NEW).corrected == 60
    assert weights(wrong) == weights(right)


@pytest.mark.parametrize("rules", ["deliberate"])
def test_reports_one_at_a_time_read_the_training_rows_once_and_weigh_as_one_report_does(opened, monkeypatch):
    singly, together = opened("singly"), opened("together")
    read, reads = singly.training_rows.read, []
    monkeypatch.setattr(singly.training_rows, "read", lambda *a, **k: reads.append(a) or read(*a, **k))
    for row in range(4):
        report(singly, NEW[row : row + 1])
    report(together, NEW[:4])
    assert len(reads) == 1 and singly.crowd().version == together.crowd().version + 3
    assert weights(singly) == weights(together)


def test_an_outcome_with_no_verdict_is_named_and_the_rest_are_kept(opened):
    receipt = take(opened(), agreed_outcomes(["nobody", NEW["id"][0]], [Outcome(1)] * 2))
    assert (receipt.new, receipt.unknown) == (1, ("nobody",))


def test_an_id_with_both_labels_changes_nothing(opened):
    file = opened()
    with pytest.raises(InputError, match="given with two outcomes"):
        report(file, NEW.iloc[[1, 0, 0]], flip=np.array([False, False, True]))
    assert file.outcomes.count() == 0


def retrain(file, rules):
    other = trained(rules, rows=600)
    changes.install(file, other.crowd_, other._out_of_fold, other._runner.models)


def test_an_outcome_bears_only_on_the_models_behind_its_verdict(opened, rules):
    file = opened()
    retrain(file, rules)
    before = weights(file)
    assert report(file, NEW).new == 200 and weights(file) == before
    decide(file, NEW)
    assert report(file, NEW).new == 200 and file.crowd().trust.records["agent-01"].outcomes == 200


def test_a_stored_verdict_replays_exactly_after_outcomes_and_retraining(opened, rules):
    file = opened()
    report(file, NEW[:100])
    told = explain(file.crowd(), decide(file, NEW), 150, NEW["id"][150])
    report(file, NEW[100:])
    retrain(file, rules)
    assert replace(queries.replay(file, 351), decided_at="") == replace(
        told, decision=351, caller="web", other_decisions=1, outcome="no"
    )
    assert (
        told.trust_version < file.crowd().version and told.agents[0].version != file.crowd().agents[0].version
    )


def test_removing_an_agent_keeps_what_outcomes_showed_of_the_rest(opened):
    file = opened()
    report(file, NEW)
    remove(file, "agent-02")
    assert (
        sorted(file.models(file.crowd()))
        == list(file.crowd().trust.records)
        == ["agent-01", "agent-03", "agent-04"]
    )
    assert file.crowd().trust.records["agent-01"].outcomes == 200
    assert decide(file, NEW.drop(columns=["income", "joined"])).rows == 200


def test_a_file_in_use_is_not_written_by_another(location, rules):
    trained(rules).save(location)
    with at_rest.writing(location), pytest.raises(StateError, match="in use"):
        trained(rules).save(location)


def test_a_file_of_a_later_format_is_refused(tmp_path):
    trained().save(tmp_path / "a")
    sqlite3.connect(tmp_path / "a").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(InputError, match="has format 99"), at_rest.reading(tmp_path / "a"):
        pass


def test_an_outcome_still_counts_once_after_the_first_agents_have_left(opened):
    file = opened()
    crowd, out_of_fold = file.crowd(), file.training_rows.read(file.crowd())
    rows, places = training_rows_in(loans(), crowd, out_of_fold)
    newcomer = plan_agents(rows.frame, CrowdSpec([Role(["score"], "late")]), ())
    added = add_agents(crowd, out_of_fold, rows, places, newcomer, local_trainer("cpu"))
    changes.install(file, added.trained.crowd, added.trained.out_of_fold, added.models)
    decide(file, NEW)
    report(file, NEW)
    for agent in crowd.agents:
        remove(file, agent.name)
    decide(file, NEW)
    assert report(file, NEW).new == 0


def test_an_id_decided_again_with_other_cells_is_a_new_case_or_a_correction_only_if_told(opened):
    next_month = loans(200, 2).assign(id=NEW["id"])
    changed = int((labels(NEW) != labels(next_month)).sum())
    for recurring, expected in ((True, (200, 0)), (False, (0, changed))):
        file = opened(str(recurring))
        report(file, NEW)
        decide(file, next_month)
        with pytest.raises(InputError, match="Give --recurring"):
            report(file, next_month)
        receipt = report(file, next_month, recurring=recurring)
        assert (receipt.new, receipt.corrected) == expected
        assert report(file, next_month, recurring=recurring).repeated == 200
        assert [*map(file.outcomes.labels_of(range(1, 201)).get, range(1, 201))] == labels(
            NEW if recurring else next_month
        ).tolist()


def test_outcomes_under_other_labels_are_left_alone(opened):
    file = opened()
    report(file, NEW)
    crowd = file.crowd()
    swapped = replace(crowd, training="other", labels=replace(crowd.labels, negative="yes", positive="no"))
    changes.install(file, swapped, file.training_rows.read(crowd), {})
    assert len(report(file, NEW, flip=True).unknown) == 200
    assert [*map(file.outcomes.labels_of(range(1, 201)).get, range(1, 201))] == labels(NEW).tolist()


def test_an_outcome_goes_to_the_decision_that_it_names_or_else_the_latest_and_those_with_several_are_counted(
    opened,
):
    file = opened()
    decide(file, NEW[:10].assign(score=2.0))
    assert report(file, NEW[:5], decisions=[1, 2, 3, 4, 5]).several == 0
    receipt = report(file, NEW[5:20])
    assert (receipt.new, receipt.several) == (15, 5)
    assert sorted(file.outcomes.labels_of(range(300))) == [*range(1, 6), *range(11, 21), *range(206, 211)]
    again = report(file, NEW[:2], flip=np.array([True, False]), decisions=[1, 2])
    assert (again.new, again.corrected, again.repeated) == (0, 1, 1)


@pytest.mark.parametrize(
    ("decisions", "error", "message"),
    [([1, 999], NotFoundError, "no decision 999"), ([1, 3], InputError, "Decision 3 was not about the id")],
)
def test_an_outcome_that_names_a_wrong_decision_keeps_the_others_out_too(opened, decisions, error, message):
    file = opened()
    with pytest.raises(error, match=message):
        report(file, NEW[:2], decisions=decisions)
    assert file.outcomes.count() == 0


def test_reports_that_share_a_reweighting_come_to_the_same_as_one_by_one(opened):
    apart, together = opened("apart"), opened("together")
    for file in (apart, together):
        report(file, NEW[:100])
        for rows, flip in ((NEW[:30], True), (NEW[:10], False), (NEW[100:150], True), (NEW[100:], False)):
            report(file, rows, flip, reweight=file is apart)
    take(together, agreed_outcomes([], []))
    assert weights(apart) == weights(together) and (apart.crowd().version, together.crowd().version) == (6, 3)


def test_a_big_round_is_found_by_id_alike_before_and_after_it_is_indexed(opened):
    file, big = opened(), loans(1500, 1)
    decide(file, big)
    decide(file, big[5:6])
    asked, expected = big["id"][[5, 1400]], {big["id"][5]: [1701, 206, 6], big["id"][1400]: [1601]}
    assert file.decisions.index.backlog() == 1 and file.decisions.index.decisions_on(asked) == expected
    number, question, entries = file.decisions.index.oldest_unindexed()
    for part in (entries[:-1], entries):  # the first try is cut short
        file.decisions.index.insert(question, part)
        assert file.decisions.index.decisions_on(asked) == expected
    file.decisions.index.remove_round(number)
    assert file.decisions.index.backlog() == 0 and file.decisions.index.decisions_on(asked) == expected


def test_a_report_that_is_sent_again_after_a_rollback_counts_once(opened, rules):
    file = opened()
    report(file, NEW)
    first = file.crowd().version
    retrain(file, rules)
    decide(file, NEW)
    report(file, NEW)
    file.releases.promote(first, "operator")
    decide(file, NEW)
    assert report(file, NEW).repeated == 200 == file.crowd().trust.records["agent-01"].outcomes


def test_correcting_what_a_release_never_counted_leaves_its_records_possible(opened, rules):
    file = opened()
    retrain(file, rules)
    report(file, NEW[:100])
    file.releases.promote(1, "operator")
    report(file, NEW[100:110])
    assert report(file, NEW[:100], flip=True).corrected == 100
    trust = file.crowd().trust
    assert all(0 <= each.right <= each.outcomes for each in trust.records.values())
    assert all(0 <= each.right <= each.heard for heard in trust.advice.values() for each in heard.values())


def test_a_replay_gives_the_prediction_that_was_given_whatever_the_last_digit_comes_to_now(opened):
    file = opened()
    transcript, tallied = round_of(trained(file.crowd().settings.rules)._runner, NEW[:1])
    given = tallied.verdicts.probability + 1e-9
    number = file.decisions.add(1, ["tie"], transcript, given, Origin("web", float(given[0])))
    assert queries.replay(file, number).prediction == "yes"


def test_an_id_that_got_no_verdict_is_told_from_one_that_was_never_asked_about(opened):
    file = opened()
    transcript = decide(file, NEW[:1])
    number = file.decisions.add(1, ["ann"], transcript, np.array([np.nan]), Origin("web"))
    for row_id, words in (("ann", f"explain decision {number}"), ("bob", "No verdict on the id")):
        with pytest.raises(NotFoundError, match=words):
            queries.replay_latest(file, row_id)
