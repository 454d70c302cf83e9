"""Putting a status together from what each part of the aggregator knows."""

from dataclasses import dataclass, replace

from wocbots.access import EXPLAIN, Identity, has_grant
from wocbots.aggregator import disclosure
from wocbots.aggregator.agents import Agents
from wocbots.aggregator.nodes.erasures import Erasures
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.peers import Peers
from wocbots.aggregator.predict.request_drift import RequestDrift
from wocbots.aggregator.records.changes import Changes
from wocbots.aggregator.records.monitoring import Monitoring
from wocbots.aggregator.records.upkeep import Upkeep
from wocbots.aggregator.train.hidden_labels import Privacy
from wocbots.aggregator.train.trainings import Trainings
from wocbots.crowd.answers import QuestionStatus, Status
from wocbots.crowd.crowd import Crowd
from wocbots.errors import StorageError
from wocbots.store.store import Store

UNREADABLE = "The crowd's records can't be read, so its decisions and outcomes are not counted."


@dataclass(frozen=True)
class StatusReporter:
    agents: Agents
    registry: NodeRegistry
    peers: Peers
    changes: Changes
    privacy: Privacy
    trainings: Trainings
    monitoring: Monitoring
    drift: RequestDrift
    erasures: Erasures
    upkeep: Upkeep

    async def report(self, store: Store, release: int, caller: Identity | None) -> Status:
        """Return the status of the store's question, as far as the caller may see it."""
        crowd = await store.release(release) if release or store.live else None
        trouble = self.upkeep.trouble
        try:
            if self.upkeep.is_cut_off:
                raise StorageError(trouble)
            status = await self._stored(store, release, crowd, caller)
        except StorageError as error:
            if release:
                raise
            trouble = trouble or str(error)
            status = Status((), "", 0, 0, 0, notes=(UNREADABLE,))
            if crowd:
                status = replace(status, rules=crowd.settings.rules, trust_version=crowd.version)
        members, absences = self.agents.whereabouts(crowd)
        # One node serves the stored agents of all questions, and no training can bring them into another.
        elsewhere = {agent.name for each in store.all_live for agent in each.agents if not agent.party}
        notes = trouble and f"No decision can be stored. {trouble}", *status.notes, self.upkeep.expiry.note
        drifted = disclosure.drift_for(caller, self.drift.drifted([crowd] if crowd else []))
        status = replace(
            status,
            members=tuple(each for each in members if each.record or each.name not in elsewhere),
            questions=tuple(self._with_awaited(store, each) for each in status.questions),
            notes=tuple(filter(None, (*notes, *absences, self.peers.why_starting, *drifted))),
            certificates=self.registry.certificates_for(caller),
        )
        return disclosure.status_for(caller, status)

    async def _stored(
        self, store: Store, release: int, crowd: Crowd | None, caller: Identity | None
    ) -> Status:
        """Return the parts of a status that need the store."""
        status, (aggregators, differences) = await store.status(release), await self.peers.survey()
        status = replace(
            status,
            label_budget=await self.privacy.spent(store),
            training=await self.trainings.doing(),
            aggregators=aggregators,
            notes=(*status.notes, *await self.changes.notes_on_held(), *differences),
        )
        if disclosure.is_operator(caller):
            status = replace(status, notes=(*status.notes, *await self.erasures.notes()))
        if crowd and has_grant(caller, EXPLAIN):  # one more outcome in a score would show an opinion
            status = replace(status, performance=await self.monitoring.performance(store, crowd, status))
        return status

    def _with_awaited(self, store: Store, question: QuestionStatus) -> QuestionStatus:
        members, _ = self.agents.whereabouts(store.about(question.name).live)
        return replace(question, awaited=tuple(each.name for each in members if each.state == "awaited"))
