"""The aggregator's operations. Each takes plain values and a caller, and checks what that caller may do."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from wocbots.access import EXPLAIN, Identity, has_grant, name_of, require_allowed
from wocbots.aggregator import disclosure
from wocbots.aggregator.agents import Agents, InProcessAgents, NodeAgents
from wocbots.aggregator.nodes.erasures import Erasures
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.peers import Peers
from wocbots.aggregator.predict.coordinator import RoundOptions
from wocbots.aggregator.predict.fair_share import RequestLimit
from wocbots.aggregator.predict.request_batch import Decided
from wocbots.aggregator.predict.request_drift import RequestDrift
from wocbots.aggregator.predict.requests import Request
from wocbots.aggregator.records.changes import Changes
from wocbots.aggregator.records.monitoring import Monitoring
from wocbots.aggregator.records.recording import record
from wocbots.aggregator.records.upkeep import Upkeep, UpkeepOptions
from wocbots.aggregator.standings import Standings, crowds_with, party_calling, require_dispensable
from wocbots.aggregator.status import StatusReporter
from wocbots.aggregator.train.hidden_labels import Privacy
from wocbots.aggregator.train.trainings import Trainings
from wocbots.crowd import answers, limits
from wocbots.crowd.answers import DecisionSearch
from wocbots.crowd.explain.effects import EffectsReport, crowd_effects
from wocbots.crowd.explain.explanation import Explanation, explain
from wocbots.crowd.tally import exposures_behind
from wocbots.data.arrays import Floats, Ints
from wocbots.data.few_rows import FEW
from wocbots.data.ids.canonical import read_id, read_named_ids
from wocbots.errors import InputError, StateError, UnavailableError
from wocbots.logs import note_round
from wocbots.monitoring.report import MonitorReport
from wocbots.privacy.budget import MAX_EPSILON
from wocbots.privacy.noise import Noise, with_noise
from wocbots.store.store import Store

log = logging.getLogger(__name__)

T = TypeVar("T")

CHUNK_BYTES = 2**20
CONFIRM_SECONDS = 30  # for which `forget` waits on the parties that are present
# How long a call waits for a database that is out of reach, before it is sent elsewhere.
CATCH_UP_SECONDS = 5
_NEED_NODES = "Predict", "Train", "Promote"  # the operations that a starting aggregator leaves to the others

Caller = Identity | None  # None is trusted, as a caller in plain text on this machine is


@dataclass(frozen=True)
class AggregatorOptions:
    rounds: RoundOptions = field(default_factory=RoundOptions)
    upkeep: UpkeepOptions = field(default_factory=UpkeepOptions)
    most_requests: int = 64  # being answered or waiting
    approve_changes: bool = False  # if so, no release goes live until it is promoted
    max_epsilon: float = MAX_EPSILON  # that a person may lose within a year
    noise: Noise = with_noise  # that hides the labels; only a test has reason to replace it
    name: str = ""  # by which `status` lists this aggregator among several


class Aggregator:
    """Serves the crowd in a store. Its agents run on the `nodes` or, if there are none, in this process.

    Operations are on the crowd's first question, unless `about` names another.
    A transport must shield a change from its caller's leaving, so that the change is never left half made.
    Several aggregators may serve one crowd in PostgreSQL, since all that they must agree on is in the store.
    """

    def __init__(
        self, store: Store, nodes: Nodes | None = None, options: AggregatorOptions | None = None
    ) -> None:
        self._options = options = options or AggregatorOptions()
        self.store, self.nodes = store, nodes or Nodes(store)
        self.requests = RequestLimit(options.most_requests)  # on all questions together
        self._agents: Agents = (
            NodeAgents(nodes, options.rounds, self.requests) if nodes else InProcessAgents(store)
        )
        self._peers = Peers(store, self.nodes, options.name, _shared_flags(options, self.nodes))
        self._changes = Changes(store, self._agents, self._peers, options.approve_changes)
        self._privacy = Privacy(
            options.max_epsilon, options.noise, options.upkeep.machine.time, nodes is not None
        )
        self.trainings = Trainings(store, self.nodes, self._changes, self._privacy, self._enter)
        self._monitoring = Monitoring(self._agents)
        self.drift = RequestDrift(options.upkeep.machine.monotonic)
        self._erasures = Erasures(store, self.nodes.registry)
        self._standings = Standings(store, self._agents, self.nodes.registry)
        self.upkeep = Upkeep(store, self._changes, options.upkeep)
        self._status = StatusReporter(
            self._agents,
            self.nodes.registry,
            self._peers,
            self._changes,
            self._privacy,
            self.trainings,
            self._monitoring,
            self.drift,
            self._erasures,
            self.upkeep,
        )

    def about(self, question: str) -> "Aggregator":
        """Return the same aggregator, for this question. A name that is unknown fails the operations that need it."""
        if question == self.store.named:
            return self
        other = copy(self)
        other.store = self.store.about(question)
        other._changes = self._changes.about(other.store)
        return other

    async def start(self) -> None:
        """Check the live releases, count any outcomes that a crash left waiting, and announce the retention."""
        for live in self.store.all_live:
            which = f' of "{live.question}"' if len(self.store.questions) > 1 else ""
            self._agents.require_members(live, f"The live release{which}")
        await self._peers.start()
        await self._changes.reweight_all()
        await self.upkeep.expiry.start(self._options.upkeep.trust_clock)

    async def keep_watch(self, on_trouble: Callable[[str], Awaitable[None]]) -> None:
        """Watch the nodes and look after the store, until cancelled. `on_trouble` hears when its health changes."""

        async def tell() -> None:
            await on_trouble(self.trouble)

        await asyncio.gather(
            self.nodes.registry.keep_watch(),
            self._erasures.keep_watch(),
            self.upkeep.keep_watch(tell),
            self._peers.keep_watch(tell),
        )

    @property
    def trouble(self) -> str:
        """Return why this aggregator should be sent no calls now, if it should not."""
        return self.upkeep.trouble or self._peers.why_starting

    async def describe(
        self, without: Sequence[str] = (), release: int = 0, caller: Caller = None
    ) -> answers.Description:
        await self._enter(caller, "Describe")
        disclosure.require_whole_crowd(caller, without)
        crowd = await self.store.release(release)
        return answers.describe(crowd, [*without, *self._agents.never_asked(crowd)])

    async def predict(self, request: Request, caller: Caller = None) -> list[Decided]:
        """Return the verdicts of each round that the request took. Unless it is a what-if, they are on disk by then."""
        await self._enter(caller, "Predict")
        disclosure.require_whole_crowd(caller, request.batch.without)
        disclosure.require_live(caller, request.batch.release, self.store.live)
        compute = partial(self.compute, rows=request.batch.rows, caller=caller)
        with self.requests.counting(name_of(caller)):
            crowd = await self.store.release(request.batch.release)
            if request.batch.threshold:
                crowd.target.require_yes_or_no("A threshold")
            description = answers.describe(crowd, [*request.batch.without, *self._agents.never_asked(crowd)])
            batch = await compute(partial(request.read, description))
            rounds = await self._agents.decide(crowd, replace(request, batch=batch), caller)
            note_round(rounds[-1].log_id)
            if batch.threshold and batch.threshold != crowd.threshold:
                rounds = [await compute(partial(each.at_threshold, batch.threshold)) for each in rounds]
            if batch.reasons:
                exact = has_grant(caller, EXPLAIN)
                rounds = [await compute(partial(each.with_reasons, batch, exact)) for each in rounds]
            if batch.is_recorded:
                rounds = await record(self.store, self._agents, batch, name_of(caller), rounds)
        if drift := self.drift.notes(crowd, batch, name_of(caller)):
            rounds[0] = rounds[0].with_notes(drift)
        return [
            replace(each, verdicts=disclosure.verdicts_for(caller, each.verdicts, each.crowd))
            for each in rounds
        ]

    async def compute(self, work: Callable[[], T], rows: int, caller: Caller) -> T:
        """Do a caller's work on so many rows. Unless they are few, it waits its turn, and runs on a thread."""
        return await self._agents.compute(work, name_of(caller), slow=rows > FEW)

    async def explain(self, request: Request, caller: Caller = None) -> Explanation:
        """Explain the verdict that one row would get now."""
        await self._enter(caller, "Explain")
        if (batch := request.batch).rows != 1:
            raise InputError("Give a batch of one row, a decision's number, or the id of a stored verdict.")
        (each,) = await self.predict(replace(request, batch=replace(batch, what_if=True)), caller)
        table = exposures_behind(each.crowd, each.transcript, each.verdicts.probability)
        story = partial(
            explain, each.crowd, each.transcript, 0, each.ids[0], batch.threshold, batch.reasons, table
        )
        return await self._agents.compute(story, name_of(caller))

    async def replay(self, subject: str | int, caller: Caller = None) -> Explanation:
        """Explain a stored decision: the latest on an id, or the one with a number."""
        await self._enter(caller, "Explain")
        if isinstance(subject, str):
            story = await self.store.replay_latest(read_id(subject))
        else:
            story = await self.store.replay(subject)
            await self.store.require_release(story.trust_version, f"Decision {subject}")
        return disclosure.replay_for(caller, story, is_by_number=not isinstance(subject, str))

    async def decision(self, number: int, caller: Caller = None) -> answers.Decision:
        """Return the decision with this number, whichever question it answers."""
        await self._enter(caller, "ListDecisions")
        return await self.store.decision(number)

    async def decisions(self, search: DecisionSearch, caller: Caller = None) -> list[answers.Decision]:
        await self._enter(caller, "ListDecisions")
        if not 1 <= search.most <= limits.PAGE:
            raise InputError(f"Ask for 1 to {limits.PAGE:,} decisions at a time.")
        return await self.store.find_decisions(search)

    async def count_decisions(self, search: DecisionSearch, caller: Caller = None) -> int:
        await self._enter(caller, "CountDecisions")
        return await self.store.count_decisions(search)

    async def monitor(self, since: str = "", until: str = "", caller: Caller = None) -> MonitorReport:
        """Report on the stored decisions of each month from `since` to `until`."""
        await self._enter(caller, "Monitor")
        return await self._monitoring.by_month(self.store, since, until)

    async def releases(self, after: int = 0, caller: Caller = None) -> list[answers.Release]:
        """Return one page of the releases, oldest first."""
        await self._enter(caller, "ListReleases")
        return await self.store.releases(after, limits.PAGE)

    async def status(self, release: int = 0, caller: Caller = None) -> answers.Status:
        """Return what is stored about each agent, and where it is now. It answers even if the store can't be read."""
        await self._enter(caller, "Status")
        return await self._status.report(self.store, release, caller)

    async def correlations(self, release: int = 0, caller: Caller = None) -> tuple[list[str], Floats]:
        await self._enter(caller, "Correlate")
        return await self.store.correlate((await self.store.release(release)).version)

    async def effects(self, release: int = 0, caller: Caller = None) -> EffectsReport:
        """Return the effects of the columns that come with each request. No node is asked."""
        await self._enter(caller, "ShowEffects")
        crowd = await self.store.release(release)
        models = await self.store.models(crowd)
        return await self._agents.compute(partial(crowd_effects, crowd, models), name_of(caller))

    async def count_trained(self, fingerprints: Ints, release: int = 0, caller: Caller = None) -> int:
        await self._enter(caller, "CountTrained")
        return await self.store.count_trained(fingerprints, (await self.store.release(release)).version)

    async def report_outcomes(self, report: answers.OutcomeReport, caller: Caller = None) -> answers.Receipt:
        await self._enter(caller, "ReportOutcomes")
        return await self._changes.take_outcomes(report, name_of(caller))

    async def promote(self, release: int, caller: Caller = None) -> int:
        """Make a release live. Return the release that was live until now, or 0."""
        await self._enter(caller, "Promote")
        return await self._changes.promote(release, name_of(caller))

    async def remove(self, name: str, caller: Caller = None) -> answers.Removal:
        await self._enter(caller, "Remove")
        async with self.trainings.kept_out():
            return await self._changes.remove(name, name_of(caller))

    async def standing(self, caller: Caller) -> answers.PartyStanding:
        """Tell the party that calls how its own agents stand, and what it is worth."""
        await self._enter(caller, "Standing")
        party, registry = party_calling(caller), self.nodes.registry
        return answers.PartyStanding(
            party, await self._standings.of(party), registry.certificates_for(caller)
        )

    async def resign(self, caller: Caller) -> bool:
        """Take the party that calls out of every question. Return False if that waits for the operator's approval."""
        await self._enter(caller, "Resign")
        party, registry = party_calling(caller), self.nodes.registry
        async with self.trainings.kept_out():
            require_dispensable(party, crowds := crowds_with(party, self.store), registry.required)
            if crowds and not (await self._changes.remove(party, party)).live:
                return False
        await self._peers.withdraw([each.name for each in registry.newcomers(None) if each.party == party])
        return True

    async def forget(
        self, ids: Collection[str], caller: Caller = None, names: Mapping[str, Sequence[str]] | None = None
    ) -> answers.Forgotten:
        """Erase ids here, and at every party that may know them. The receipt lists those that have yet to confirm.

        `names` are cells that only these people had, by column. They are erased from the models that the crowd holds.
        """
        await self._enter(caller, "Forget")
        async with self.trainings.kept_out():  # a training would store the ids that it began with
            await self._peers.withdraw(erasure=True)  # so that no matching under way stores their tags again
            forgotten = await self.store.erasures.forget(
                read_named_ids(ids), name_of(caller), self._erasures.joined_parties, names
            )
            await self._peers.withdraw(erasure=True)
        log.info(
            "ids forgotten", extra={"ids": len(ids), "removed": forgotten.summary, "by": name_of(caller)}
        )
        assert forgotten.receipt
        await self._erasures.deliver(forgotten.receipt.awaited, CONFIRM_SECONDS)
        (receipt,) = await self.store.erasures.receipts(after=forgotten.receipt.number - 1, most=1)
        return replace(forgotten, receipt=self._erasures.explained(receipt))

    async def erasures(
        self, row: str = "", after: int = 0, caller: Caller = None
    ) -> list[answers.ErasureReceipt]:
        """Return one page of the erasures' receipts, oldest first: all, or those of one id."""
        await self._enter(caller, "ListErasures")
        found = await self.store.erasures.receipts(read_id(row), after, limits.PAGE)
        return [self._erasures.explained(each) for each in found]

    async def prune(self, keep: int = 0, caller: Caller = None) -> int:
        """Delete the crowd's own models of old releases, but for the newest `keep` versions. Return how many went."""
        await self._enter(caller, "Prune")
        count = await self.store.erasures.delete_old_models(keep)
        log.info("old models deleted", extra={"versions": count, "by": name_of(caller)})
        return count

    async def backup(self, caller: Caller = None) -> AsyncIterator[bytes]:
        """Yield the bytes of a copy, so that a slow client doesn't keep the store's log from being emptied."""
        await self._enter(caller, "Backup")
        with await asyncio.shield(self.store.upkeep.copy()) as file:
            while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                yield chunk
            await asyncio.to_thread(file.close)  # which deletes it, and that takes a while
        log.info("backup sent", extra={"by": name_of(caller)})

    async def shut_out(self, name: str, serial: str, lift: bool, caller: Caller) -> set[str]:
        """Refuse the calls of a name or of one certificate, or take them again. Return all that are now refused."""
        await self._enter(caller, "ShutOut")
        if caller is None:
            raise StateError("Names come from certificates, and this aggregator runs in plain text.")
        entry = disclosure.shut_out_entry(name, serial, caller)
        await self.store.set_shut_out(entry, not lift)
        return self.store.shut_out

    async def _enter(self, caller: Caller, operation: str) -> None:
        """Catch up with what other aggregators have changed, and raise unless the caller may use the operation now."""
        if not (operation == "Status" and self.upkeep.is_cut_off):  # since `status` must be able to say so
            try:
                async with asyncio.timeout(CATCH_UP_SECONDS) if self.store.is_shared else nullcontext():
                    await self.store.catch_up()
            except TimeoutError:
                raise UnavailableError(
                    self.upkeep.trouble or f"{self.store.location} does not answer."
                ) from None
        require_allowed(caller, operation, disclosure.ACCESS[operation], self.store.shut_out)
        if self._peers.why_starting and operation in _NEED_NODES:
            raise UnavailableError(self._peers.why_starting)


def _shared_flags(options: AggregatorOptions, nodes: Nodes) -> dict[str, str]:
    """Return the settings by which two aggregators would treat the same call differently."""
    flags = {
        "--approve-changes": options.approve_changes,
        "--in-house": sorted(nodes.in_house),
        "--keep or --keep-days": str(options.upkeep.retention or ""),
        "--max-epsilon": float(options.max_epsilon),
        "--quorum": options.rounds.quorum,
        "--require": sorted(nodes.registry.required),
    }
    return {flag: str(value) for flag, value in flags.items()}
