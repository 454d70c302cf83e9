"""A request id is good for one request, even where the rows have no ids to tell them apart."""

from dataclasses import replace

import pytest

from tests.samples import loans, round_of, trained
from wocbots.aggregator.agents import InProcessAgents
from wocbots.aggregator.predict.request_batch import Decided
from wocbots.aggregator.records.recording import record
from wocbots.crowd.answers import Batch, DecisionSearch
from wocbots.crowd.link import run_now
from wocbots.crowd.local_runner import LocalRunner
from wocbots.data.columns.parsing import parse
from wocbots.errors import InputError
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
