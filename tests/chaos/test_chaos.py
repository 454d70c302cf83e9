"""A short chaos run. Its record is then spoiled in each way that a check must notice."""

from dataclasses import replace
from math import inf

import pytest

from tests.chaos import checks
from tests.chaos.faults import PARTIES, Fault, plan, replicated_plan
from tests.chaos.replicated_run import replicated_run
from tests.chaos.run import run
from tests.processes.forking import forked_services

pytestmark = pytest.mark.slow

SEED, FAULTS = 0, 16


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    with forked_services():
        return run(tmp_path_factory.mktemp("chaos"), plan(SEED, FAULTS), SEED)


@pytest.mark.parametrize("check", checks.CHECKS)
def test_it_holds_through_kills_freezes_and_cut_links(record, check):
    assert list(check(record)) == []


def test_the_faults_were_felt(record):
    assert len({(each.service in PARTIES or each.service, each.kind) for each in record.faults}) >= 12
    assert len({each.away for each in record.verdicts}) > 1
    assert len({each.release for each in record.verdicts}) > 1 and record.outcomes


def test_replicas_hide_deaths_and_upgrades_and_survive_a_crash_of_the_database(tmp_path):
    with forked_services():
        record = replicated_run(tmp_path, replicated_plan(SEED, 5), SEED)
    assert [breach for check in checks.REPLICATED_CHECKS for breach in check(record)] == []
    assert record.releases and all(
        any(checks.overlaps(told, each) for told in record.verdicts) for each in record.faults
    )


@pytest.mark.parametrize("planner", [plan, replicated_plan])
def test_a_plan_depends_on_its_seed_alone(planner):
    assert planner(1, 50) == planner(1, 1000)[:50] != planner(2, 50)


def a_decision_is_dropped(record):
    return replace(record, stored=dict(list(record.stored.items())[:-1]))


def outcomes_are_dropped(record):
    return replace(record, stored={key: each._replace(outcome="") for key, each in record.stored.items()})


def a_retry_is_stored_twice(record):
    return replace(record, verdicts=record.verdicts[1:])


def verdicts_drift(record):
    return replace(
        record, verdicts=[replace(each, probability=each.probability + 1e-5) for each in record.verdicts]
    )


def a_dead_party_is_not_named(record):
    return replace(record, faults=[Fault(1, "bank", "kill", 0, 0, began=-inf, in_force=-inf)])


def the_parties_had_no_faults(record):
    return replace(record, faults=[each for each in record.faults if each.service not in PARTIES])


def a_release_is_ignored(record):
    return replace(record, releases={record.verdicts[0].release + 1: -inf})


def a_recovery_is_late(record):
    fault = record.faults[0]
    return replace(record, faults=[replace(fault, recovered=fault.lifted + checks.GRACE_SECONDS + 1)])


@pytest.mark.parametrize(
    ("spoil", "check"),
    [
        (a_decision_is_dropped, checks.nothing_acknowledged_is_lost),
        (outcomes_are_dropped, checks.nothing_acknowledged_is_lost),
        (verdicts_drift, checks.nothing_acknowledged_is_lost),
        (a_retry_is_stored_twice, checks.each_row_asked_makes_one_decision),
        (verdicts_drift, checks.no_verdict_differs_from_that_at_rest),
        (a_dead_party_is_not_named, checks.no_absence_goes_unnamed),
        (the_parties_had_no_faults, checks.no_healthy_party_is_called_absent),
        (the_parties_had_no_faults, checks.no_party_is_absent_while_one_replica_of_everything_is_up),
        (a_release_is_ignored, checks.no_verdict_comes_from_a_release_that_was_replaced),
        (a_recovery_is_late, checks.all_rejoin),
    ],
)
def test_each_check_can_fail(record, spoil, check):
    assert list(check(spoil(record)))
