"""Making releases, and making one live. Changes take turns, so that each starts from the last."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from wocbots.aggregator.agents import Agents
from wocbots.crowd.answers import OutcomeReport, Receipt, Removal
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.limits import checked_number
from wocbots.store.operations import changes
from wocbots.store.operations.outcome_intake import plan_intake
from wocbots.store.store import Store
from wocbots.training.pipeline import Trained

log = logging.getLogger(__name__)


class Changes:
    """With `need_approval`, no release goes live until it is promoted.

    A change must be shielded from its caller's leaving, or its turn would end while it is still being written.
    """

    def __init__(self, store: Store, agents: Agents, need_approval: bool) -> None:
        self.turn = asyncio.Lock()
        self._store = store
        self._agents = agents
        self._goes_live = not need_approval
        self._reweighted: Receipt | None = None  # of the latest reweighting
        self._training = ""  # that it was of

    async def take_outcomes(self, report: OutcomeReport, by: str) -> Receipt:
        """Reports that arrive together are all stored before the first gets its second turn, and reweights for all."""
        async with self.turn:
            intake = await self._store.read(partial(plan_intake, report=report))
            receipt = await self._store.write(partial(intake.write, by=by))
        await self.reweight()
        if (receipt.new or receipt.corrected) and self._reweighted:
            return receipt + self._reweighted
        return replace(receipt, suspended=self._store.crowd.trust.suspended, held=self.held)

    @property
    def held(self) -> str:
        """Why stored outcomes don't reweight the live agents yet. It is empty if none is held."""
        live = self._store.live
        return self._reweighted.held if self._reweighted and live and live.training == self._training else ""

    async def reweight(self) -> None:
        """By any outcomes that are stored and not yet counted."""
        async with self.turn:
            if (earlier := self._store.live) and (
                reweighting := await self._store.read(changes.after_outcomes)
            ):
                write = partial(reweighting.write, live=self._goes_live)
                self._reweighted = await self._store.write(write, changes_crowd=True)
                self._training = earlier.training
                if self.held:
                    log.warning("outcomes held", extra={"reason": self.held})
                if resumed := self._reweighted.resumed:
                    facts = {"release": self._reweighted.release, "resumed": resumed}
                    log.warning("outcomes that were rolled back or held count again", extra=facts)
                self._agents.went_live(self._store.crowd, earlier)

    async def install(
        self, trained: Trained, names: Sequence[str], by: str, candidate: bool, since: Crowd | None
    ) -> Crowd:
        """`names` are those of the agents just trained.

        If other agents have gone live `since` the training began, it doesn't displace them.
        """
        async with self.turn:
            agents = await self._store.read(
                lambda file: changes.after_training(file, trained.crowd, trained.out_of_fold, names, {})
            )
            live = self._store.live
            undisturbed = (live and live.agents_digest) == (since and since.agents_digest)
            return await self._write(agents, by, self._goes_live and undisturbed and not candidate)

    async def remove(self, name: str, by: str) -> Removal:
        async with self.turn:
            earlier, rest = (
                self._store.crowd,
                await self._store.read(partial(changes.after_removing, name=name)),
            )
            self._agents.require_members(rest.crowd, "The crowd that would be left")
            names = [agent.name for agent in earlier.agents if agent not in rest.crowd.agents]
            release = await self._write(rest, by, self._goes_live)
        if self._goes_live:
            self._agents.went_live(release, earlier, names)
        return Removal(tuple(names), release.version, self._goes_live)

    async def promote(self, number: int, by: str) -> int:
        """Each round names the models to use, so one commit changes them for every party at once.

        Returns the release that was live until now, or 0.
        """
        crowd = await self._store.release(checked_number(number, "release"))
        await self._agents.settle(self._store.live or crowd)
        async with self.turn:
            live = self._store.live
            # An agent whose model stays the same may be away, since it is missed no more than before.
            changed = [agent for agent in crowd.agents if not (live and agent in live.agents)]
            self._agents.require_models(crowd, changed)
            self._agents.require_members(crowd, f"Release {number}")
            if not (live and live.version == number):
                await self._store.write(lambda file: file.releases.promote(number, by), changes_crowd=True)
                log.info("release promoted", extra={"release": number, "by": by})
                self._agents.went_live(crowd, live or crowd)
        return live.version if live else 0

    async def _write(self, agents: changes.NewAgents, by: str, live: bool) -> Crowd:
        crowd = await self._store.write(partial(agents.write, by=by, live=live), changes_crowd=True)
        log.info(
            "release made", extra={"release": crowd.version, "change": agents.what, "by": by, "live": live}
        )
        return crowd
