"""Several aggregators' stores on one database."""

import asyncio
import subprocess
import sys

import pytest

from tests.samples import trained
from tests.store.postgresql.asking import ROWS, decide
from wocbots.client.local import LocalCrowd
from wocbots.crowd.answers import DecisionSearch, Outcome, agreed_outcomes
from wocbots.errors import StateError, UnavailableError
from wocbots.store.store import Store

HOLDER = """
import sys, time, asyncio
from wocbots.store.location import locate
from wocbots.store.postgres.locks import SharedLock
async def hold():
    async with SharedLock(locate(sys.argv[1]), "training").holding(""):
        print("held", flush=True)
        time.sleep(300)
asyncio.run(hold())
"""


@pytest.mark.quick
def test_no_number_is_given_twice_and_a_request_is_stored_once(serve):
    stores = serve(), serve()

    async def ask():
        return await asyncio.gather(*(decide(store, f"r{each}") for each in range(30) for store in stores))

    firsts = asyncio.run(ask())
    assert firsts[::2] == firsts[1::2] and sorted(firsts[::2]) == list(range(1, 151, 5))
    assert asyncio.run(stores[0].count_decisions(DecisionSearch(0))) == 150


@pytest.mark.quick
def test_an_outcome_that_is_reported_to_both_counts_once(serve):
    stores = serve(), serve()
    report = agreed_outcomes(ROWS["id"].tolist(), [Outcome(1.0)] * 5, (), None)

    async def take(store):
        async with store.changing():
            return (await store.take_outcomes(report, "bank")).new

    async def both():
        await decide(stores[0])
        return await asyncio.gather(*map(take, stores * 2))

    assert sorted(asyncio.run(both())) == [0, 0, 0, 5]


def test_a_write_that_fails_takes_none_of_its_group_along(location):
    trained().save(location)

    def fail(file):
        file.shut_out.put("half done", True)
        raise KeyError

    async def together():
        writes = [decide(store) if each % 2 else store._access.write(fail) for each in range(10)]
        return await asyncio.gather(*writes, return_exceptions=True)

    with Store.open(location) as store:
        assert asyncio.run(together())[1::2] == [1, 6, 11, 16, 21]
        assert asyncio.run(store._access.read(lambda file: file.shut_out.names())) == set()


@pytest.mark.quick
def test_a_change_is_applied_everywhere_before_it_is_acknowledged(serve):
    one, other, seen = serve(), serve(), []

    async def note(name, store):
        await asyncio.sleep(0.05)
        seen.append((name, store.crowd.version, set(store.shut_out)))

    async def change():
        one.on_change(lambda: note("one", one))
        other.on_change(lambda: note("other", other))
        async with one.changing():
            await one.add_release(await one.plan_removal("agent-01"), "ann")
        assert seen == [("other", 2, set())]
        await other.set_shut_out("web", True)
        assert seen[1:] == [("one", 2, {"web"})]

    asyncio.run(change())


def test_an_aggregator_that_was_out_of_touch_catches_up_before_it_answers(relay, serve):
    one, frozen = serve(), serve(relay.url)

    async def change():
        relay.flowing.clear()
        await one.set_shut_out("web", True)
        assert not frozen.shut_out
        catching_up = asyncio.ensure_future(frozen.catch_up())
        assert not (await asyncio.wait([catching_up], timeout=0.1))[0]
        relay.flowing.set()
        await catching_up
        assert frozen.shut_out == {"web"}

    asyncio.run(change())


def test_a_lock_keeps_others_out_until_its_block_ends(new_location):
    with Store.open(location := new_location()) as one:

        async def compete(other):
            async with one.lock("training", "busy"):
                assert await other.is_locked("training") and not await other.is_locked("copy")
                with pytest.raises(StateError, match="A training runs"):
                    async with other.lock("training", "A training runs."):
                        pass
                waiting = asyncio.ensure_future(other.lock("training").__aenter__())
                assert not (await asyncio.wait([waiting], timeout=0.1))[0]
                waiting.cancel()
                await asyncio.wait([waiting])
            assert not await other.is_locked("training")
            async with other.lock("training", "busy"):
                await other.parties.set_refusals({"bureau": []})

        if one.is_shared:
            with Store.open(location) as other:
                asyncio.run(compete(other))
        else:
            asyncio.run(compete(one))


def test_a_lock_is_freed_when_its_holder_dies(serve, url):
    store = serve()

    async def take_over(holder):
        assert await store.is_locked("training")
        holder.kill()
        async with store.lock("training"):
            assert await decide(store) == 1

    with subprocess.Popen([sys.executable, "-c", HOLDER, str(url)], stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"held\n"
            asyncio.run(take_over(holder))
        finally:
            holder.kill()


def test_a_holder_whose_lock_was_taken_over_can_write_nothing(relay, serve):
    one, other = serve(relay.url), serve()

    async def take_over():
        async with other.lock("training"):
            pass

    async def lose():
        async with one.lock("training"):
            await decide(one)
            relay.flowing.clear()
            relay.cut_all()
            await asyncio.to_thread(asyncio.Runner().run, take_over())
            relay.flowing.set()
            with pytest.raises(UnavailableError, match='taken over the lock "training"'):
                await decide(one)
        assert await decide(one) == 6 and not one.upkeep.failure

    asyncio.run(lose())


@pytest.mark.quick
def test_a_served_crowd_can_be_read_directly_but_not_changed(url):
    with Store.open(url) as store:
        asyncio.run(decide(store))
        assert LocalCrowd(url).count_decisions() == 5
        with pytest.raises(StateError, match="in use by an aggregator"):
            LocalCrowd(url).remove("agent-01")
    with Store.held(url), pytest.raises(StateError, match="in use by a command"), Store.open(url):
        pass
    assert LocalCrowd(url).remove("agent-01").release == 2
