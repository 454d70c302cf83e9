"""Making releases, and making one live. Changes take turns, so that each starts from the last."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from wocbots.aggregator.agents import Agents
from wocbots.crowd.agent import Model
from wocbots.crowd.answers import OutcomeReport, Receipt, Removal
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.limits import checked_number
from wocbots.store.operations import changes
from wocbots.store.store import Store
from wocbots.training.pipeline import Trained

log = logging.getLogger(__name__)


class Changes:
    """Makes the releases of one store. With `need_approval`, none goes live until it is promoted."""

    def __init__(self, store: Store, agents: Agents, need_approval: bool) -> None:
        self._store = store
        self._agents = agents
        self._goes_live = not need_approval
        self._reweighted: Receipt | None = None  # of the latest reweighting
        self._held: dict[str, str] = {}  # why that made no release, by the training that it was of

    async def take_outcomes(self, report: OutcomeReport, by: str) -> Receipt:
        """Store the outcomes, and reweight. Reports that arrive together are all stored first, and share a release."""
        async with self._store.changing():
            receipt = await self._store.take_outcomes(report, by)
        await self.reweight()
        if (receipt.new or receipt.corrected) and self._reweighted:
            return receipt + self._reweighted
        return replace(receipt, suspended=self._store.crowd.trust.suspended, held=self.held)

    @property
    def held(self) -> str:
        """Return why stored outcomes don't reweight the live agents yet, if any are held."""
        return self._held.get(live.training, "") if (live := self._store.live) else ""

    async def reweight(self) -> None:
        """Make a release of any outcomes that are stored and not yet counted."""
        async with self._store.changing():
            if (earlier := self._store.live) and (receipt := await self._store.reweight(self._goes_live)):
                self._reweighted, self._held = receipt, {earlier.training: receipt.held}
                if receipt.held:
                    log.warning("outcomes held", extra={"reason": receipt.held})
                if receipt.resumed:
                    facts = {"release": receipt.release, "resumed": receipt.resumed}
                    log.warning("outcomes that were rolled back or held count again", extra=facts)
                self._agents.went_live(self._store.crowd, earlier)

    async def install(
        self,
        trained: Trained,
        names: Sequence[str],
        models: Mapping[str, Model],
        by: str,
        candidate: bool,
        since: Crowd | None,
    ) -> int:
        """Make a release of a training, and return its number. `names` are those of the agents just trained.

        If other agents have gone live `since` the training began, it doesn't displace them.
        """
        async with self._store.changing():
            agents = await self._store.plan_training(trained.crowd, trained.out_of_fold, names, models)
            live = self._store.live
            undisturbed = (live and live.agents_digest) == (since and since.agents_digest)
            return (await self._write(agents, by, self._goes_live and undisturbed and not candidate)).version

    async def remove(self, name: str, by: str) -> Removal:
        async with self._store.changing():
            earlier, rest = self._store.crowd, await self._store.plan_removal(name)
            self._agents.require_members(rest.crowd, "The crowd that would be left")
            names = [agent.name for agent in earlier.agents if agent not in rest.crowd.agents]
            release = await self._write(rest, by, self._goes_live)
        if self._goes_live:
            self._agents.went_live(release, earlier, names)
        return Removal(tuple(names), release.version, self._goes_live)

    async def promote(self, number: int, by: str) -> int:
        """Make a release live, and return the one that was, or 0.

        Each round names the models to use, so one commit changes them for every party at once.
        """
        crowd = await self._store.release(checked_number(number, "release"))
        await self._agents.settle(self._store.live or crowd)
        async with self._store.changing():
            live = self._store.live
            # An agent whose model stays the same may be away, since it is missed no more than before.
            changed = [agent for agent in crowd.agents if not (live and agent in live.agents)]
            self._agents.require_models(crowd, changed)
            self._agents.require_members(crowd, f"Release {number}")
            if not (live and live.version == number):
                await self._store.promote(number, by)
                log.info("release promoted", extra={"release": number, "by": by})
                self._agents.went_live(crowd, live or crowd)
        return live.version if live else 0

    async def _write(self, agents: changes.NewAgents, by: str, live: bool) -> Crowd:
        crowd = await self._store.add_release(agents, by, live)
        log.info(
            "release made", extra={"release": crowd.version, "change": agents.what, "by": by, "live": live}
        )
        return crowd
