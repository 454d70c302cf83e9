"""A party's agents: they look rows up in its own file, learn from it, and keep their models in its state."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from wocbots.calls.node import DataReport, Heartbeat, HeartbeatReply
from wocbots.calls.rounds import Answer, Rows
from wocbots.crowd.agent import Agent, Reading, columns_of
from wocbots.crowd.models.additive import Effects
from wocbots.errors import InputError, StorageError
from wocbots.learners.networks.job import Trainer
from wocbots.learners.networks.learner import ExternalTrainer
from wocbots.party.allowance import TrainingAllowance
from wocbots.party.asked_log import AskedLog
from wocbots.party.data.file import PartyFile
from wocbots.party.erasure import Eraser
from wocbots.party.hosted_agents import HostedAgents
from wocbots.party.models import PartyModels
from wocbots.party.probes import ProbeCount
from wocbots.party.rounds import Thinking
from wocbots.party.seal import seal_of
from wocbots.party.state import StateWatch
from wocbots.party.tagging import Tagger
from wocbots.party.terms import PROBED_IDS_A_MONTH, Terms
from wocbots.party.training import PartyTraining
from wocbots.store.location import Location
from wocbots.store.party.store import PartyStore
from wocbots.store.steady_clock import THIS_MACHINE, Machine

REREAD_SECONDS = 0.8  # for which a round waits on a changed file; a bigger one is read meanwhile
UNUSABLE = "it can't use its state, so it can answer but not be trained; see its log"


class Party(HostedAgents):
    """Answers the `NodeCalls` from a party's own table. The `machine`'s clock dates its log and counts its days."""

    def __init__(
        self,
        agents: Sequence[Agent],
        file: PartyFile,
        state: Location,
        trainer: Callable[[], Trainer],
        fit_external: ExternalTrainer | None,
        terms: Terms,
        machine: Machine = THIS_MACHINE,
    ) -> None:
        self.file = file
        self._terms, self._machine = terms, machine
        self._store = PartyStore(state)
        erasure_mark = self._store.erasure_mark()
        self._models = PartyModels(self._store, [agent.name for agent in agents], file)
        file.snapshot.prepare(columns_of(agents), [])
        super().__init__(agents, self._models.offered)
        self._asked = AskedLog(state, terms, machine)
        self._tagger = Tagger(file, state, self._asked)
        self._seal = seal_of(self._store)
        most = PROBED_IDS_A_MONTH if terms.probed_ids_a_month is None else terms.probed_ids_a_month
        self._probes = ProbeCount(self._store, most, machine)
        self._eraser = Eraser(
            file, self._store, self._models, self._asked, self._probes, self._tagger, erasure_mark
        )
        self._training = PartyTraining(
            self.agents,
            file,
            self._seal,
            self._models.keep,
            self._asked.note,
            TrainingAllowance(self._store, terms.trainings_a_month, machine),
            trainer,
            fit_external,
        )
        self._watch = StateWatch(self._store, self._follow_state, file.keep_again)

    @property
    def trouble(self) -> str:
        return super().trouble or self._watch.failure or self._asked.failure

    @property
    def matching(self) -> Tagger:
        return self._tagger

    @property
    def training(self) -> PartyTraining:
        return self._training

    @property
    def erasure(self) -> Eraser:
        return self._eraser

    async def share_listening(self, agent: str, version: str) -> Sequence[object]:
        return self._store.listening(version)

    async def load_models(self) -> Mapping[str, Sequence[str]]:
        await asyncio.to_thread(self._models.load_new)
        return self.all_versions()

    def _follow_state(self) -> None:
        self._models.load_new()
        self._eraser.follow()
        self._probes.share()

    def close(self) -> None:
        """Stop all work in the background, and return once nothing has the party's state open."""
        self._watch.close()
        with suppress(StorageError):  # which the watch has logged
            self._probes.share()
        for part in (self._models, self._tagger, self._asked, self.file, self._store):
            part.close()

    def heartbeat(self) -> Heartbeat:
        file = self.file
        file.is_changing()  # so that a change is read, and judged, though no round comes
        note, digest = _joined(file.note, self._tagger.note), file.digest and self._seal.digest(file.digest)
        return replace(
            super().heartbeat(),
            trouble=_joined(
                UNUSABLE if self._watch.failure else self._tagger.trouble or self._asked.trouble, file.trouble
            ),
            data=DataReport(
                file.age, bool(file.stale), file.has_drifted, note, bool(file.snapshot.dating), digest or ""
            ),
            state=self._seal.name,
            refuses=self._terms.refuses,
            matches_blind=True,
            tags_edition=self._tagger.poll(),
            learns_from_sums=self._training.learns_from_sums,
        )

    def hear(self, reply: HeartbeatReply) -> None:
        live = {key: model for key, model in list(self.models.items()) if key[1] in reply.live_versions}
        self.file.guard.note_live({version for _, version in live})
        # A live model must not be pruned, even if this node can't offer it now.
        self._models.follow(set(reply.live_versions))
        in_use = {column for model in live.values() for column in model.columns}
        self._models.withdraw(self.file.guard.note_use(in_use, self._machine.time()))

    def may_block(self, rows: Rows) -> bool:
        return (rows.agent, rows.version) in self._models.with_external or self.file.may_block(rows.version)

    def read(self, rows: Rows, may_wait: bool) -> tuple[Thinking, Answer]:
        if len(ids := rows.ids) != rows.count:
            raise InputError(
                f"{rows.agent} needs an id for each of {rows.count:,} rows, but got {len(ids):,}."
            )
        model = self.model(*(key := (rows.agent, rows.version)))
        snapshot = self.file.current(REREAD_SECONDS) if may_wait else self.file.snapshot
        places = snapshot.index.places(ids, rows.times)
        unheld = places < 0 if np.count_nonzero(places < 0) else None
        self._asked.note(
            rows.purpose, rows.round, ids if unheld is None else snapshot.own_among(ids), rows.agent
        )
        reading = Reading(model, snapshot.cells_at(places, model.columns), {}, rows.version)
        first = reading.first_opinion(
            self._models.external(key) if key in self._models.with_external else None
        )
        note = _joined(
            self.file.note_on(snapshot, rows.version, rows.times, model.columns), self._tagger.note
        )
        thinking, is_early = Thinking(reading), bool(model.first_opinions_heard)
        if model.thoughts and (
            self._terms.probed_ids_a_month is not None or isinstance(model.thoughts[0], Effects)
        ):
            thinking.check = self._probes.begin_round(rows, snapshot, places, first)
        return thinking, Answer(first, None, unheld, reading.unseen(), note, is_early)


def _joined(*notes: str) -> str:
    return "; ".join(filter(None, notes))
