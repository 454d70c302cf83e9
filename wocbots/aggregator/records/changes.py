"""Making releases, and making one live. Changes take turns, so that each starts from the last."""

import logging
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

from wocbots.aggregator.agents import Agents
from wocbots.aggregator.peers import Peers
from wocbots.crowd.agent import Model
from wocbots.crowd.answers import OutcomeReport, Receipt, Removal
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.limits import checked_number
from wocbots.errors import InputError
from wocbots.store.notices import Reweighted
from wocbots.store.operations import changes
from wocbots.store.store import Store
from wocbots.training.pipeline import Trained

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # a command has no log, and its receipt says all that these lines do


class Changes:
    """Makes the releases of its store's question. With `need_approval`, none goes live until it is promoted."""

    def __init__(self, store: Store, agents: Agents, peers: Peers, need_approval: bool) -> None:
        self._store = store
        self._agents, self._peers = agents, peers
        self._goes_live = not need_approval

    def about(self, store: Store) -> "Changes":
        """Return the same changes, for the question of another view of the store."""
        other = copy(self)
        other._store = store
        return other

    async def take_outcomes(self, report: OutcomeReport, by: str) -> Receipt:
        """Store the outcomes, and reweight. Reports that arrive together are all stored first, and share a release."""
        async with self._store.changing():
            receipt = await self._store.take_outcomes(report, by)
        await self.reweight()
        latest = (await self._store.notices.reweightings()).get(self._store.question)
        crowd = self._store.crowd
        if (receipt.new or receipt.corrected) and latest:
            return receipt + latest.receipt
        return replace(receipt, suspended=crowd.trust.suspended, held=_why_held(crowd, latest))

    async def notes_on_held(self) -> list[str]:
        """Say why outcomes are held, for every question. The question is named if there are several."""
        latest, several = await self._store.notices.reweightings(), len(self._store.questions) > 1
        held = {each.question: _why_held(each, latest.get(each.question)) for each in self._store.all_live}
        return [f"{name}: {why}" if several else why for name, why in held.items() if why]

    async def reweight_all(self) -> None:
        for question in self._store.questions:
            await self.about(self._store.about(question)).reweight()

    async def reweight(self) -> None:
        """Make a release of any outcomes that are stored and not yet counted."""
        async with self._store.changing():
            if (earlier := self._store.live) and (receipt := await self._store.reweight(self._goes_live)):
                if receipt.held:
                    log.warning("outcomes held", extra={"reason": receipt.held, "question": earlier.question})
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
            goes_live = self._goes_live and undisturbed and not candidate
            return (await _write(self._store, agents, by, goes_live)).version

    async def remove(self, name: str, by: str) -> Removal:
        """Take a party out of every question, since one node serves them all, or another agent out of this one."""
        async with self._store.changing():
            stores = self._questions_losing(name)
            planned = [(store, store.crowd, await store.plan_removal(name)) for store in stores]
            for *_, rest in planned:
                self._agents.require_members(rest.crowd, "The crowd that would be left")
            made = [(await _write(store, rest, by, self._goes_live), was) for store, was, rest in planned]
        names = tuple(dict.fromkeys(each for _, was in made for each in was.agents_of(name)))
        in_use = {agent.name for crowd in self._store.all_live for agent in crowd.agents}
        if self._goes_live:
            await self._peers.withdraw([each for each in names if each not in in_use])
            for release, was in made:
                self._agents.went_live(release, was)
        releases = {release.question: release.version for release, _ in made}
        return Removal(names, made[0][0].version, self._goes_live, releases)

    async def promote(self, number: int, by: str) -> int:
        """Make a release live, and return the one that was, or 0.

        Each round names the models to use, so one commit changes them for every party at once.
        """
        crowd = await self._store.release(checked_number(number, "release"))
        store = self._store.about(crowd.question)
        await self._agents.settle(store.live or crowd, crowd)
        async with store.changing():
            live = store.live
            # An agent whose model stays the same may be away, since it is missed no more than before.
            changed = [agent for agent in crowd.agents if not (live and agent in live.agents)]
            self._agents.require_models(crowd, changed)
            self._agents.require_members(crowd, f"Release {number}")
            if not (live and live.version == number):
                await store.promote(number, by)
                log.info("release promoted", extra={"release": number, "question": crowd.question, "by": by})
                self._agents.went_live(crowd, live or crowd)
        return live.version if live else 0

    def _questions_losing(self, name: str) -> list[Store]:
        served = [
            crowd.question
            for crowd in self._store.all_live
            if any(crowd.agent(each).party for each in crowd.agents_of(name))
        ]
        if self._store.named and set(served) - {self._store.question}:
            raise InputError(
                f'One node serves "{name}" for every question, so it leaves them all together. '
                "To remove it, name no question."
            )
        return [self._store.about(each) for each in served] or [self._store]


def _why_held(live: Crowd, latest: Reweighted | None) -> str:
    """Return why stored outcomes don't reweight the live agents yet, if any are held."""
    return latest.receipt.held if latest and latest.training == live.training else ""


async def _write(store: Store, agents: changes.NewAgents, by: str, live: bool) -> Crowd:
    crowd = await store.add_release(agents, by, live)
    facts = {"release": crowd.version, "question": crowd.question, "change": agents.what}
    log.info("release made", extra=facts | {"by": by, "live": live})
    return crowd
