"""A round's link for a crowd with agents of the aggregator's own, which it runs itself."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from wocbots.crowd.answers import Batch
from wocbots.crowd.arena.walk import Venue, Walk
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.link import Link, run_now
from wocbots.crowd.local_runner import LocalLink
from wocbots.crowd.pushes import Pushes
from wocbots.crowd.transcript import RoundContext, Transcript
from wocbots.data.arrays import Floats

T = TypeVar("T")

ROWS_WORTH_A_THREAD = 500


class OwnLink:
    """Calls those as functions, on the request's own cells, and all others over the link to the `nodes`."""

    def __init__(self, crowd: Crowd, batch: Batch, nodes: Link) -> None:
        self._own = crowd.own
        self._rows = batch.rows
        self._local = LocalLink(crowd, crowd.own, batch)
        self._nodes = nodes

    @property
    def pushes(self) -> Sequence[Pushes]:
        return (*self._local.pushes, *self._nodes.pushes)

    def absent(self) -> Mapping[str, str]:
        return self._nodes.absent()

    def refusals(self) -> Mapping[str, tuple[str, ...]]:
        return self._nodes.refusals()

    async def truth(self, context: RoundContext) -> Transcript:
        return await self._with_own(context, self._nodes.truth)

    async def update_prediction(self, stage: int, heard: Mapping[str, Floats]) -> list[Floats]:
        own, others = self._parted(heard)
        said = dict(zip(own, await self._here(self._local.update_prediction(stage, own)), strict=True))
        said.update(zip(others, await self._nodes.update_prediction(stage, others), strict=True))
        return [said[name] for name in heard]

    async def should_interact(self, agents: Sequence[str]) -> Mapping[str, tuple[str, ...]]:
        return await self._nodes.should_interact([name for name in agents if name not in self._own])

    async def walk(self, venue: Venue) -> Walk:
        return await self._nodes.walk(venue)

    async def meet(self, context: RoundContext) -> Transcript:
        """Where agents meet directly, the aggregator's own are solitary."""
        return await self._with_own(context, self._nodes.meet)

    async def _with_own(
        self, context: RoundContext, ask: Callable[[RoundContext], Awaitable[Transcript]]
    ) -> Transcript:
        own, others = self._parted(context.roster)
        here = await self._here(self._local.truth(replace(context, roster=own)))
        there = await ask(replace(context, roster=others))
        places = {name: place for place, name in enumerate((*own, *others))}
        order = [places[name] for name in context.roster]
        return replace(
            there,
            context=replace(there.context, roster=context.roster),
            opinions=np.concatenate([here.opinions, there.opinions], axis=1)[:, order],
            unheld=np.concatenate([here.unheld, there.unheld])[order],
            unseen={**here.unseen, **there.unseen},
        )

    def _parted(self, by_agent: Mapping[str, T]) -> tuple[dict[str, T], dict[str, T]]:
        own = {name: each for name, each in by_agent.items() if name in self._own}
        return own, {name: each for name, each in by_agent.items() if name not in own}

    async def _here(self, steps: Coroutine[Any, Any, T]) -> T:
        """Many rows go to a thread, so that other rounds and heartbeats go on."""
        return await (steps if self._rows < ROWS_WORTH_A_THREAD else asyncio.to_thread(run_now, steps))
