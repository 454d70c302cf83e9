"""Two aggregators of one crowd in PostgreSQL. What is done at either holds at the other once it is acknowledged."""

import asyncio
import re
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import count

import pytest
from pytest import approx

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.samples import loans
from tests.store.on_disk import holders_of
from tests.store.postgresql.relay import Relay
from wocbots.aggregator import peers
from wocbots.aggregator.train import trainings
from wocbots.client.training import TrainOptions
from wocbots.errors import DeniedError, InputError, StateError, UnavailableError, UnreachableError
from wocbots.party.terms import Terms
from wocbots.store.location import locate

pytestmark = pytest.mark.usefixtures("quick_matching")

EVERYONE = loans(1400)
PAST, NEW = EVERYONE[:600], EVERYONE[600:]
COLUMNS = {"bank": ["age", "job"], "bureau": ["score"]}
TRAIN = {"target": "default", "id_column": "id"}


class Replica(Consortium):
    """One aggregator. Each node has a twin at the other, with the same id and state, as if it had joined both."""

    def __init__(self, folder, location):
        super().__init__(folder)
        self.crowd, self._starts_of = location, defaultdict(count)

    def serve(self, name, make_node, role):
        def twin():
            (node := make_node()).id = f"{name}{next(self._starts_of[name])}"
            return node

        return super().serve(name, twin, role)

    def serve_parties(self, names=COLUMNS, **options):
        for name in names:
            self.serve_party(name, **options)


@pytest.fixture
def replicas(tmp_path, monkeypatch):
    """Starts an aggregator on the crowd at a location."""
    monkeypatch.setattr(trainings, "RELOCK_SECONDS", 0.3)
    with ExitStack() as stack:

        def start(location, **options):
            replica = stack.enter_context(Replica(tmp_path, locate(location)))
            for name, columns in COLUMNS.items():
                if not replica.file_of(name).exists():
                    EVERYONE[["id", *columns]].to_csv(replica.file_of(name), index=False)
            replica.serve_aggregator(**options)
            return replica

        yield start


@pytest.fixture
def untrained(replicas, postgres_url):
    both = replicas(postgres_url, name="one"), replicas(postgres_url, name="two")
    for each in both:
        each.serve_parties()
    return both


@pytest.fixture
def pair(untrained):
    train(untrained[0])
    return untrained


def train(replica, **options):
    return replica.client().train(PAST, **TRAIN, **options)


def begin_training(replica):
    """Return once the training has been given some sums. It then waits for the event that is returned."""
    reached, released = threading.Event(), threading.Event()

    async def hold(call, answer):
        if call.request.stage == 1:
            reached.set()
            while not released.is_set():
                await asyncio.sleep(0.01)
        return answer

    def leave(doing):
        raise KeyboardInterrupt

    replica.scripts["bank"]["sum_labels"] = hold
    with pytest.raises(KeyboardInterrupt):
        train(replica, progress=leave)
    assert reached.wait(60)
    return released


def spent_in(error):
    return float(re.search(r"had spent ε = (\d+\.\d+)", str(error.value))[1])


@pytest.mark.slow
def test_a_request_that_goes_to_both_at_once_is_stored_once(pair):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda each: each.client().predict(NEW[:5], request_id="a"), pair)
    assert first["decision"].tolist() == second["decision"].tolist() == [1, 2, 3, 4, 5]
    assert first["probability"].tolist() == approx(second["probability"].tolist())
    later = [each.client().predict(NEW[:1]) for each in pair]
    assert [(each["decision"][600], each["absent"][600]) for each in later] == [(6, ""), (7, "")]


@pytest.mark.slow
def test_outcomes_count_at_both_and_both_say_why_some_are_held(pair):
    one, two = (each.client() for each in pair)
    one.predict(NEW)
    held = two.report_outcomes(NEW[NEW["default"] == "yes"]).held
    assert held and held in one.status().notes
    receipt = one.report_outcomes(NEW)
    assert receipt.live and two.predict(NEW[:1])["release"].tolist() == [receipt.release]
    assert held not in two.status().notes and two.report_outcomes(NEW).new == 0
    assert one.roster()["trust"].tolist() == two.roster()["trust"].tolist()
    two.promote(1)
    assert one.predict(NEW[:1])["release"].tolist() == [1]


@pytest.mark.slow
def test_a_shut_out_and_a_removal_hold_at_the_other_at_once(pair):
    one, two = pair
    one.client().shut_out("web")
    with pytest.raises(DeniedError):
        two.client("web", "client").predict(NEW[:1])
    two.client().shut_out("web", lift=True)
    assert len(one.client("web", "client").predict(NEW[:1])) == 1
    one.client().remove("bureau")
    assert list(two.states()) == ["bank"] and "were removed" in str(two.refusals["bureau"])
    two.restart("bureau")
    one.client().shut_out("web")  # a later change doesn't remove it again
    assert two.states()["bureau"].state == "untrained"


@pytest.mark.slow
def test_an_id_is_looked_up_once_for_both_until_it_is_forgotten(pair):
    one, two = pair
    one.client().predict(NEW[:1])
    eventually(lambda: not one.aggregator.nodes.matcher._writes)
    two.client().predict(NEW[:1])
    assert not two.sent("bank", "look_up") and len(two.aggregator.nodes.matcher.known) == 1
    assert one.client().forget(NEW["id"][600]).decisions == 2
    assert len(two.aggregator.nodes.matcher.known) == 0


@pytest.mark.slow
def test_a_party_has_one_cap_on_look_ups_for_both(pair):
    for each in pair:
        each.kill("bank")
        each.serve_party("bank", terms=Terms(look_ups_a_day=len(PAST) + 100))
    assert not any("bank" in each for each in pair[0].client().predict(NEW[:60])["absent"])
    assert all("bank" in each for each in pair[1].client().predict(NEW[60:120])["absent"])


@pytest.mark.slow
def test_the_own_columns_that_one_trained_are_served_by_the_other(untrained):
    one, two = untrained
    train(one, own=["income"])
    first, second = (each.client().predict(NEW[:20]) for each in (one, two))
    assert first["probability"].tolist() == approx(second["probability"].tolist(), abs=1e-6)
    assert two.states()["own"].state == "present"


@pytest.mark.slow
def test_a_candidate_of_one_is_promoted_at_the_other_before_any_heartbeat_tells_of_it(pair):
    one, two = pair
    release = train(one, everyone=True, candidate=True).release
    assert two.run(two.aggregator.promote(release)) == 1


@pytest.mark.slow
def test_one_training_runs_at_a_time_and_is_watched_from_the_other(untrained):
    one, two = untrained
    released, other, steps = begin_training(one), two.client(), []
    assert other.status().training
    for refused in (lambda: train(two), lambda: other.forget("c0-000001"), lambda: other.remove("bank")):
        with pytest.raises(StateError, match="A training is under way"):
            refused()
    report = other.watch_training(progress=lambda step: (steps.append(step), released.set()))
    assert report == one.client().watch_training() and report.live
    assert (steps[0], steps[-1], other.status().training) == ("Matching ids", "Storing the crowd", "")


@pytest.mark.slow
def test_a_training_is_cancelled_from_the_other(untrained):
    one, two = untrained
    begin_training(one)
    two.client().cancel_training()
    for each in untrained:
        with pytest.raises(StateError, match=r"was cancelled, and the crowd is as it was.*had spent"):
            each.client().watch_training()
    assert train(two).release == 1


@pytest.mark.slow
def test_a_training_that_was_out_of_touch_during_an_erasure_stores_nothing(
    replicas, postgres, postgres_url, monkeypatch
):
    with Relay(postgres, postgres_url, monkeypatch) as relay:
        one, two = replicas(relay.url), replicas(postgres_url)
        one.serve_parties()
        released, gone = begin_training(one), PAST["id"][0]
        relay.flowing.clear()
        relay.cut_all()
        eventually(lambda: not two.client().status().training)
        two.client().forget(gone)
        relay.flowing.set()
        released.set()
        with pytest.raises(StateError, match='taken over the lock "training"'):
            one.client().watch_training()
        one.kill("aggregator")
    assert not two.client().releases() and not holders_of(locate(postgres_url), gone)


def test_a_training_whose_aggregator_dies_has_failed_and_says_what_it_spent(replicas, location):
    one = replicas(location)
    one.serve_parties()
    begin_training(one)
    one.kill("aggregator")
    (two := replicas(location)).serve_parties()
    assert not two.client().status().training
    with pytest.raises(UnreachableError, match="aggregator died at the step") as failure:
        two.client().watch_training()
    assert spent_in(failure) == approx(two.client().status().label_budget.epsilon, abs=0.01)
    assert 0 < spent_in(failure) < 4 and train(two).label_budget.epsilon == approx(4)


def test_a_training_whose_aggregator_is_stopped_says_so_after_a_restart(replicas, tmp_path):
    (one := replicas(tmp_path / "a.crowd")).serve_parties()
    begin_training(one)
    one.run(one.aggregator.trainings.stop())
    one.restart("aggregator")
    with pytest.raises(StateError, match=r"aggregator was stopped.*had spent"):
        one.client().watch_training()


def test_a_plan_that_is_sent_again_starts_no_second_training(replicas, tmp_path):
    async def report_of(plan):
        *_, (_, report) = [news async for news in one.aggregator.trainings.start(plan)]
        return report

    async def twice_at_once():
        return await asyncio.gather(report_of(plan), report_of(plan))

    (one := replicas(tmp_path / "a.crowd")).serve_parties()
    options, live = TrainOptions(everyone=True), one.run(one.aggregator.trainings.describe("", "default"))
    plan = replace(options.plan(options.rows(PAST, "default", None, "id", live), live)[0], job="monday")
    assert [each.release for each in (*one.run(twice_at_once()), one.run(report_of(plan)))] == [1, 1, 1]
    with pytest.raises(InputError, match="letters, digits and hyphens"):
        one.run(report_of(replace(plan, job="a\nb")))


@pytest.mark.slow
def test_a_new_aggregator_takes_calls_only_once_it_has_the_nodes_that_the_others_have(
    pair, replicas, postgres_url
):
    new = replicas(postgres_url, name="three")
    new.serve_parties(["bank"])
    eventually(lambda: new.aggregator.trouble.endswith('waits for the nodes of "bureau" to join it.'))
    with pytest.raises(UnavailableError, match="is starting"):
        new.client().predict(NEW[:1])
    eventually(lambda: pair[0].client().status().aggregators == ("one", "three (starting)", "two"))
    new.serve_parties(["bureau"])
    eventually(lambda: not new.aggregator.trouble)
    assert new.client().predict(NEW[:1])["absent"].tolist() == [""]


@pytest.mark.slow
def test_new_aggregators_wait_neither_for_each_other_nor_for_one_that_has_ended(pair, replicas, postgres_url):
    new = [replicas(postgres_url), replicas(postgres_url)]
    new[0].serve_parties(["bank"])
    new[1].serve_parties(["bank"])
    assert all(each.aggregator.trouble for each in new)
    for each in pair:
        each.kill("aggregator")
    eventually(lambda: not any(each.aggregator.trouble for each in new), 10)


@pytest.mark.slow
def test_status_names_a_node_that_never_joins_one_and_flags_that_differ(
    pair, replicas, postgres_url, monkeypatch, command_as
):
    monkeypatch.setattr(peers, "JOIN_SECONDS", 0.5)
    assert not pair[0].client().status().notes
    new = replicas(postgres_url, name="three", max_epsilon=5)
    new.serve_parties(["bank"])
    eventually(lambda: len(pair[0].client().status().notes) == 2)
    printed = command_as(pair[0].client(), "status").out
    assert 'The aggregator three lacks a node of "bureau"' in printed and "differ in --max-epsilon" in printed
    assert "3 aggregators serve the crowd: one, three, two." in printed
