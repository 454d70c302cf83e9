"""`--keep-days` under a clock that is wrong."""

import asyncio
import time
from contextlib import closing, contextmanager

import pytest

from tests.samples import loans, round_of, trained
from tests.store.on_disk import query
from wocbots.aggregator.records.expiry import Expiry
from wocbots.client.local import LocalCrowd
from wocbots.crowd.answers import Outcome
from wocbots.party.asked_log import AskedLog
from wocbots.party.terms import Terms
from wocbots.store.crowd.decisions import Origin
from wocbots.store.operations.retention import Retention
from wocbots.store.steady_clock import DAY, spell_time
from wocbots.store.store import Store

HOUR, YEAR = 3600, 365 * DAY
ROWS = loans(10, 1)


class FakeMachine:
    """True time moves only when the test says, and the clock is wrong by `error`."""

    def __init__(self):
        self.began, self.passed, self.error = time.time(), 0, 0

    def time(self):
        return self.began + self.passed + self.error

    def monotonic(self):
        return self.passed


class Served:
    """The aggregator's store and expiry, on the test's clock."""

    def __init__(self, store, machine, trust_clock):
        self.store, self.machine = store, machine
        self.expiry = Expiry(store, Retention(365), 0, machine)
        asyncio.run(self.expiry.start(trust_clock))

    def write(self, work):
        return asyncio.run(self.store._access.write(work))

    def decide(self, rows=ROWS):
        transcript, tallied = round_of(trained()._runner, rows)
        given = rows["id"].tolist(), transcript, tallied.verdicts.probability, Origin("web")
        return self.write(lambda file: file.decisions.add(1, *given))

    def report(self, decision):
        def add(file):
            file.outcomes.add([(next(file.decisions.numbered([decision])), 0, Outcome(1))], "web")
            file.outcomes.mark_weighed()

        self.write(add)

    def after(self, seconds):
        """Return how many decisions and outcomes are left."""
        for _ in range(4):
            self.machine.passed += seconds / 4
            asyncio.run(self.expiry.tick())
        return (now := LocalCrowd(self.store.location).status()).verdicts, now.outcomes


@pytest.fixture
def machine(monkeypatch):
    machine = FakeMachine()
    monkeypatch.setattr("wocbots.store.steady_clock.now", lambda: spell_time(machine.time()))
    return machine


@pytest.fixture
def serve(location, machine):
    trained().save(location)

    @contextmanager
    def serve(trust_clock=False):
        with Store.open(location) as store:
            yield Served(store, machine, trust_clock)

    return serve


@pytest.mark.parametrize("seconds", [8, 6 * HOUR, 30 * DAY])
def test_a_clock_that_jumps_ahead_deletes_nothing_and_retention_then_keeps_time(serve, machine, seconds):
    with serve() as served:
        served.report(served.decide())
        machine.error = 10 * YEAR
        assert served.after(seconds) == (10, 1) and "--trust-clock" in served.expiry.note
        machine.error = 0
        assert served.after(YEAR - seconds - HOUR) == (10, 1) and "clock" not in served.expiry.note
        assert served.after(2 * HOUR) == (0, 0)


def test_a_clock_that_is_wrong_at_every_start_deletes_nothing(serve, machine):
    with serve() as served:
        served.report(served.decide())
    machine.error = 10 * YEAR
    for _ in range(3):
        with serve() as served:
            served.decide()
            left = served.after(6 * HOUR)
    assert left == (40, 1)


def test_what_is_stored_while_the_clock_is_behind_is_kept_for_its_full_time(serve, machine):
    with serve() as served:
        served.report(served.decide())
        served.after(100 * DAY)
        machine.error = -20 * YEAR
        served.report(served.decide())
        served.after(8)
        served.write(
            lambda file: (file.outcomes.correct({1: Outcome(0)}, "web", True), file.outcomes.mark_weighed())
        )
        machine.error = 0
        assert served.after(YEAR - HOUR) == (10, 2)
        assert served.after(2 * HOUR) == (0, 0)


def test_decisions_from_the_future_do_not_keep_later_ones_from_going(serve, machine):
    with serve() as served:
        machine.error = 10 * YEAR
        served.decide(loans(1001, 2))
        machine.error = 0
        served.decide()
        assert served.after(YEAR + HOUR) == (1001, 0)


def test_a_long_stop_is_made_up_gradually_or_at_once_on_request(serve, machine):
    with serve() as served:
        served.decide()
        served.after(20 * DAY)
        served.decide()
        served.after(340 * DAY)
    machine.passed += 30 * DAY
    with serve() as served:
        assert served.after(2 * DAY) == (20, 0) and served.after(DAY) == (10, 0)
    with serve(trust_clock=True) as served:
        assert "10 of 10 decisions" in served.expiry.note and served.after(0) == (0, 0)


def test_a_partys_log_outlasts_a_clock_that_is_wrong_either_way(location, machine):
    def left_after(seconds, error, asked=()):
        machine.error = error
        with closing(AskedLog(location, Terms(keep_days=365), machine)) as log:
            log.note("prediction", "round", asked)
            machine.passed += seconds
        return len(query(location, "SELECT * FROM asked"))

    assert left_after(100 * DAY, 0, ["ann"]) == 1
    assert left_after(HOUR, 10 * YEAR) == 1
    assert left_after(8, -20 * YEAR, ["bob"]) == 2
    assert left_after(YEAR - DAY, 0) == 1
    assert left_after(2 * DAY, 0) == 0
