"""An aggregator and its nodes in one process, with no socket."""

import asyncio
from contextlib import AsyncExitStack

import numpy as np
import pytest

from tests.samples import loans, trained
from wocbots.aggregator.aggregator import Aggregator
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.predict.requests import Request
from wocbots.crowd.answers import Batch
from wocbots.data.columns.parsing import parse
from wocbots.party.hosted_agents import agents_from
from wocbots.store.store import Store


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_nodes_in_this_process_give_the_verdicts_of_the_crowd_file(rules, tmp_path):
    trained(rules).save(path := tmp_path / "loans.crowd")

    async def verdicts(store):
        request = Request(Batch(40, table=parse(loans(40, 3), store.crowd.schema.columns), what_if=True))
        hosts = {agent.name: agents_from(path, [agent.name]) for agent in store.crowd.agents}
        async with AsyncExitStack() as stack:
            nodes = Nodes(store)
            for name, host in hosts.items():
                host.address, host.meetings.dial = name, lambda address, identity: hosts[address].meetings
                await stack.enter_async_context(nodes.joined(host))
            (on_nodes,) = await Aggregator(store, nodes).predict(request)
        assert not nodes.registry.nodes
        (in_file,) = await Aggregator(store).predict(request)
        return on_nodes, in_file

    with Store.open(path) as store:
        on_nodes, in_file = asyncio.run(verdicts(store))
    assert on_nodes.transcript.context.absent == in_file.transcript.context.absent
    np.testing.assert_allclose(on_nodes.verdicts.probability, in_file.verdicts.probability, atol=1e-6)
    np.testing.assert_allclose(on_nodes.transcript.beliefs, in_file.transcript.beliefs, atol=1e-6)
