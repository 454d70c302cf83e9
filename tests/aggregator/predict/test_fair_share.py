"""Heavy work, and a caller who sends too much, hold up nobody else. Each test stops that work where it stands."""

import asyncio
from collections import Counter

import pytest

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.samples import loans
from wocbots.access import Identity
from wocbots.aggregator.predict.coordinator import BIG_STEPS_AT_ONCE, ROUNDS_AT_ONCE
from wocbots.aggregator.predict.fair_share import Turns
from wocbots.aggregator.predict.request_batch import MOST_ROWS
from wocbots.aggregator.predict.requests import Request
from wocbots.crowd.answers import Batch
from wocbots.errors import BusyError, StorageError
from wocbots.store.crowd.outcomes import Outcomes

ROWS = loans(400).dropna()
KNOWN = ROWS["id"].tolist()
MOST_REQUESTS = 2 * ROUNDS_AT_ONCE
WEB, BULK = Identity("web", "client"), Identity("bulk", "client")


def serve(consortium):
    consortium.serve_aggregator(most_requests=MOST_REQUESTS, patience=300)
    consortium.serve_party("bank")
    eventually(lambda: consortium.beat() or not consortium.replies["bank"].unready)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("shares")) as first:
        ROWS[["id", "score"]].to_csv(first.file_of("bank"), index=False)
        serve(first)
        first.client().train(ROWS, target="default", id_column="id")
    return first


@pytest.fixture
def consortium(first, tmp_path):
    with first.copy_to(tmp_path) as consortium:
        serve(consortium)
        yield consortium


def asking(consortium, ids, caller):
    return asyncio.create_task(consortium.aggregator.predict(Request(Batch(len(ids), ids)), caller))


def hold(consortium, method, is_held=lambda call: True):
    """Keep the bank's answers back until `released` is set. Return that, and a queue of the calls that are held."""
    released, held = asyncio.Event(), asyncio.Queue()

    async def script(call, answer):
        if is_held(call):
            held.put_nowait(call)
            await released.wait()
        return answer

    consortium.scripts["bank"][method] = script
    return released, held


def is_whole(rounds):
    return all(each.first_decision and not each.transcript.context.absent for each in rounds)


@pytest.mark.parametrize("caller", [WEB, BULK])
@pytest.mark.parametrize("work", ["new ids", "big rounds"])
def test_one_row_is_decided_while_batches_wait_for_a_party(consortium, work, caller):
    async def ask():
        if work == "new ids":
            released, held = hold(consortium, "look_up")
            batches = [[f"new-{number}-{row}" for row in range(20)] for number in range(ROUNDS_AT_ONCE + 1)]
        else:
            released, held = hold(consortium, "truth", lambda call: call.rows.count > 1)
            batches = [KNOWN[:1] * MOST_ROWS] * (ROUNDS_AT_ONCE + 1)
        waiting = [asking(consortium, ids, BULK) for ids in batches]
        for _ in range(BIG_STEPS_AT_ONCE):
            await held.get()
        assert is_whole(await asking(consortium, KNOWN[:1], caller))
        assert held.empty() and not any(each.done() for each in waiting)
        released.set()
        assert all(map(is_whole, await asyncio.gather(*waiting)))

    consortium.run(asyncio.wait_for(ask(), 200))


def test_a_caller_that_fills_the_aggregator_is_refused_and_another_still_gets_its_share(consortium):
    async def ask():
        released, _ = hold(consortium, "truth")
        flood, others = ([asking(consortium, KNOWN[:1], each) for _ in range(12)] for each in (BULK, WEB))
        await asyncio.wait([flood[-1], others[-1]])  # which are refused while nothing has been answered
        released.set()
        endings = [await asyncio.gather(*each, return_exceptions=True) for each in (flood, others)]
        return [Counter(map(type, each)) for each in endings]

    flood, others = consortium.run(asyncio.wait_for(ask(), 200))
    assert flood == {list: MOST_REQUESTS, BusyError: 12 - MOST_REQUESTS}
    assert others == {list: MOST_REQUESTS // 2, BusyError: 12 - MOST_REQUESTS // 2}
    assert not consortium.client().predict(ROWS[["id"]][:1])["absent"].any()


def test_callers_take_turns_however_many_steps_each_has_waiting():
    turns, order = Turns(1), []

    async def step(caller):
        async with turns.turn(caller):
            order.append(caller)
            for _ in range(3):
                await asyncio.sleep(0)

    async def run():
        steps = [asyncio.create_task(step(each)) for each in "aaaaaabcb"]
        await asyncio.sleep(0)
        steps.pop(2).cancel()
        await asyncio.gather(*steps)

    asyncio.run(run())
    assert "".join(order) == "aabcabaa"


def watch_parts(monkeypatch, before_part):
    add, parts = Outcomes.add, []

    def watched(outcomes, part, by):
        parts.append(len(part))
        before_part(len(parts))
        add(outcomes, part, by)

    monkeypatch.setattr("wocbots.store.access.interface.ROWS_A_WRITE", 100)
    monkeypatch.setattr(Outcomes, "add", watched)
    return parts


def test_a_big_report_is_stored_in_parts_and_is_weighed_once(consortium, monkeypatch):
    (client := consortium.client()).predict(ROWS[["id"]])
    parts, before = watch_parts(monkeypatch, lambda number: None), len(client.releases())
    assert client.report_outcomes(ROWS[:250]).new == 250
    assert parts == [100, 100, 50] and len(client.releases()) == before + 1


def test_a_report_that_was_cut_short_is_completed_by_sending_it_again(consortium, monkeypatch):
    def fail_once(number):
        if number == 2:
            raise StorageError("The disk is full.")

    (client := consortium.client()).predict(ROWS[["id"]])
    watch_parts(monkeypatch, fail_once)
    with pytest.raises(StorageError):
        client.report_outcomes(ROWS[:250])
    receipt = client.report_outcomes(ROWS[:250])
    assert (receipt.new, receipt.repeated) == (150, 100)
    assert client.status().members[0].record.outcomes == 250


@pytest.mark.parametrize("other", [WEB, Identity("staff", "operator")], ids=["alike", "unlike"])
def test_nobody_waits_for_the_batch_of_a_caller_that_floods(consortium, monkeypatch, other):
    monkeypatch.setattr("wocbots.aggregator.predict.request_batch.FILL_SECONDS", 300)
    monkeypatch.setattr("wocbots.aggregator.predict.fair_share.FLOOD_SECONDS", 300)

    async def ask():
        *admitted, refused = (asking(consortium, KNOWN[:1], BULK) for _ in range(MOST_REQUESTS + 1))
        with pytest.raises(BusyError):
            await refused
        assert is_whole(await asking(consortium, KNOWN[:1], other))
        assert not any(each.done() for each in admitted)
        monkeypatch.setattr("wocbots.aggregator.predict.fair_share.FLOOD_SECONDS", 0)
        rounds = await asyncio.gather(*admitted)
        assert all(map(is_whole, rounds)) and len({each[0].log_id for each in rounds}) == 1

    consortium.run(asyncio.wait_for(ask(), 200))


def test_callers_who_wait_for_a_place_share_a_round(consortium):
    async def ask():
        released, held = hold(consortium, "truth")
        callers = [Identity(f"web-{number}", "client") for number in range(ROUNDS_AT_ONCE + 3)]
        asked = []
        for caller in callers[:ROUNDS_AT_ONCE]:
            asked.append(asking(consortium, KNOWN[:1], caller))
            await held.get()
        for caller in callers[ROUNDS_AT_ONCE:]:
            asked.append(asking(consortium, KNOWN[:1], caller))
            for _ in range(20):  # turns of the loop, in which it reaches its batch
                await asyncio.sleep(0)
        released.set()
        return {each[0].log_id for each in await asyncio.gather(*asked)}

    assert len(consortium.run(asyncio.wait_for(ask(), 200))) == ROUNDS_AT_ONCE + 1
