"""A change goes on when its caller leaves, as a client does when it fails over."""

import asyncio
import gc

import pytest

from aggregator_service.shielding import shielded
from wocbots.errors import StateError


@pytest.mark.parametrize(("error", "level"), [(StateError("Not now."), "WARNING"), (KeyError(), "ERROR")])
def test_a_change_that_fails_after_its_caller_left_is_an_error_only_if_it_is_a_fault(caplog, error, level):
    async def leave_early():
        async def change():
            await asyncio.wait([caller])
            raise error

        caller = asyncio.create_task(shielded(change()))
        await asyncio.sleep(0)
        caller.cancel()
        await asyncio.sleep(0.01)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    asyncio.run(leave_early())
    gc.collect()
    assert [(each.levelname, "its caller left" in each.message) for each in caplog.records] == [(level, True)]
