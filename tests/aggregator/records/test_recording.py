"""Storing requests as decisions, each once, and together if they wait together."""

import asyncio
from dataclasses import replace
from threading import Event

import pytest

from tests.samples import loans, round_of, trained
from wocbots.aggregator.agents import InProcessAgents
from wocbots.aggregator.predict.request_batch import Decided
from wocbots.aggregator.records.recording import record
from wocbots.crowd.answers import Batch, DecisionSearch
from wocbots.crowd.link import run_now
from wocbots.crowd.local_runner import LocalRunner
from wocbots.data.columns.parsing import parse
from wocbots.errors import InputError, StateError
from wocbots.store.crowd.decisions import NewRound, Origin
from wocbots.store.store import Store


def test_other_cells_are_refused_even_once_the_agents_have_changed(tmp_path):
    trained().save(tmp_path / "a.crowd")
    with Store.held(tmp_path / "a.crowd") as store:
        runner = LocalRunner(crowd := store.crowd, run_now(store.models(crowd)))
        retrained = replace(crowd, agents=tuple(replace(each, version="later") for each in crowd.agents))

        def ask(frame, live):
            batch, (transcript, tallied) = (
                Batch(3, (), parse(frame, crowd.schema.columns), request_id="a"),
                round_of(runner, frame),
            )
            (decided,) = run_now(
                record(
                    store,
                    InProcessAgents(store),
                    batch,
                    "web",
                    [Decided(live, [""] * 3, transcript, tallied.verdicts, "")],
                )
            )
            return decided.first_decision

        assert ask(loans(3, 1), crowd) == ask(loans(3, 1), retrained) == 1
        for frame, live in (
            (loans(3, 2), crowd),
            (loans(3, 1).assign(job="judge"), retrained),
            (loans(3, 1), replace(crowd, labels=replace(crowd.labels, target="fraud"))),
        ):
            with pytest.raises(InputError, match="given before"):
                ask(frame, live)
        assert run_now(store.count_decisions(DecisionSearch(0))) == 3


@pytest.mark.parametrize("odd_one", ["new", "retry", "twin", "forgotten"])
def test_requests_that_wait_for_the_writer_together_each_get_their_own_answer(tmp_path, odd_one):
    trained().save(tmp_path / "a.crowd")
    rows = loans(12, 1)

    def record_rows(store, request, *parts):
        rounds = []
        for part in (rows[each] for each in parts):
            transcript, tallied = round_of(trained()._runner, part)
            rounds.append(NewRound(1, part["id"].tolist(), transcript, tallied.verdicts.probability))
        return asyncio.create_task(store.record(Origin("web", request=request), rounds))

    async def record_together(store):
        await record_rows(store, "retry", slice(0, 1))
        await record_rows(store, "forgotten", slice(1, 2))
        await store.erasures.forget([rows["id"][1]])
        free = Event()
        busy = asyncio.create_task(store._access.maintain(lambda file: free.wait()))
        asked = [
            record_rows(store, "twin", slice(2, 4), slice(4, 7)),
            record_rows(store, odd_one, slice(11, 12)),
            record_rows(store, "", slice(7, 9)),
        ]
        await asyncio.sleep(0)
        free.set()
        await busy
        first, odd, last = await asyncio.gather(*asked, return_exceptions=True)
        return first, odd, last, await store.find_decisions(DecisionSearch(100))

    with Store.open(tmp_path / "a.crowd") as store:
        first, odd, last, stored = asyncio.run(record_together(store))
    assert (first, last) == (([3, 5], []), ([9 if odd_one == "new" else 8], []))
    if odd_one == "forgotten":
        assert isinstance(odd, StateError)
    else:
        expected = {"new": ([8], []), "retry": ([], [1]), "twin": ([], [3, 5])}[odd_one]
        assert (odd[0], [each.decisions[0] for each in odd[1]]) == expected
    places = [0, 2, 3, 4, 5, 6, *([11] if odd_one == "new" else []), 7, 8]
    assert [each.id for each in reversed(stored)] == rows["id"][places].tolist()
