"""What the tests ask of a served store."""

import asyncio
from functools import cache

from tests.samples import loans, round_of, trained
from wocbots.store.crowd.decisions import NewRound, Origin

ROWS = loans(5, 1)


@cache
def _round():
    transcript, tallied = round_of(trained()._runner, ROWS)
    return NewRound(1, ROWS["id"].tolist(), transcript, tallied.verdicts.probability)


async def decide(store, request=""):
    """Return the number of the first decision, whether it is new or a retry's."""
    firsts, earlier = await store.record(Origin("web", request=request), [_round()])
    return firsts[0] if firsts else int(earlier[0].decisions[0])


async def trouble_of(store, expected):
    """Wait until the store's health says this, where "" is healthy."""
    async with asyncio.timeout(60):
        while True:
            try:
                await store.upkeep.require_usable()
                trouble = ""
            except Exception as error:
                trouble = str(error)
            if expected in trouble if expected else not trouble:
                return trouble
            await asyncio.sleep(0.05)
