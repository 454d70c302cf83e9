"""Carrying a training out. Nothing changes for clients until the new release is stored whole."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from wocbots.aggregator.nodes.link import RemoteLink
from wocbots.aggregator.nodes.node import Access
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.records.changes import Changes
from wocbots.aggregator.records.monitoring import steadied, with_worths
from wocbots.aggregator.train.hidden_labels import HiddenLabelLearner, Privacy
from wocbots.aggregator.train.job import STORING, Progress
from wocbots.aggregator.train.learners import InHouseLearner, LoopBridge
from wocbots.aggregator.train.own_columns import with_own_columns
from wocbots.aggregator.train.parties import TrainingParty, match_ids
from wocbots.aggregator.train.plan import TrainingPlan
from wocbots.aggregator.train.start import Start, start_of
from wocbots.crowd.answers import Batch, TrainingReport
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.crowd.refusals import Names, refusers
from wocbots.crowd.threshold import not_kept
from wocbots.errors import AgentError, StateError, UnreachableError
from wocbots.store.store import Store
from wocbots.training.constraints import constraints_lost
from wocbots.training.folds import near_miss_hint
from wocbots.training.pipeline import Pipeline, Trained
from wocbots.training.scores import training_report
from wocbots.training.stages import NoAgentLeftError
from wocbots.training.walk import TrainingWalk, take_training_walk

MOVE_SECONDS = 30


@dataclass(frozen=True)
class PlanRunner:
    """Trains the agents that a plan asks for, and stores the release."""

    store: Store
    nodes: Nodes
    changes: Changes
    privacy: Privacy

    async def train(self, plan: TrainingPlan, by: str, progress: Progress) -> TrainingReport:
        live = self.store.live
        start = await start_of(plan, self.store, self.nodes.registry, self.privacy.ceiling)
        progress("Matching ids")
        crowd = start.crowd
        rows = start.rows if crowd.schema.date_column else replace(start.rows, times=None)
        try:
            parties = await match_ids(
                start.newcomers, start.nodes, self.nodes.matcher, rows, crowd.labels.target, progress
            )
            trained, hidden = await self._learn(start, parties, progress)
        except AgentError as failure:
            raise UnreachableError(
                f"Training stopped, and the crowd is as it was. {failure.agent} failed: {failure.reason}"
            ) from None
        notes = [
            *start.unfit,
            *(hidden.notes if hidden else ()),
            *start.notes,
            *_notes_on(parties, rows),
            *not_kept(live, crowd),
            *constraints_lost(live, trained.crowd),
        ]
        notes += self.nodes.registry.notes_on_required(trained.crowd, {})
        if plan.epsilon is not None and all(each.node.access is Access.IN_HOUSE for each in parties):
            notes.append("--epsilon had no effect, since all who were trained are in-house.")
        report = await asyncio.to_thread(training_report, trained, tuple(notes))
        trained = replace(trained, crowd=with_worths(trained.crowd, report))
        outcomes = await self.store.scored_outcomes(trained.crowd)
        report = await asyncio.to_thread(steadied, report, trained.crowd, outcomes)
        added = trained.crowd.agents[len(crowd.agents) :]
        report = replace(report, trained=tuple(each.name for each in added))
        if hidden:
            report = replace(hidden.reported(report), label_budget=await self.privacy.spent(self.store))
        for each in parties:  # their next heartbeats would say so too, but a client may ask before then
            each.node.versions |= {
                (agent.name, agent.version) for agent in added if agent.name in each.node.agents
            }
        report = replace(report, notes=(*report.notes, *await self.nodes.load_models(added)))
        progress(STORING)
        models = start.own.models if start.own else {}
        release = await self.changes.install(trained, report.trained, models, by, plan.candidate, since=live)
        return replace(
            report, release=release, live=bool(self.store.live and self.store.live.version == release)
        )

    async def _learn(
        self, start: Start, parties: Sequence[TrainingParty], progress: Progress
    ) -> tuple[Trained, HiddenLabelLearner | None]:
        """Run the pipeline on a thread. Return the trained crowd, and the learner that knows what it cost."""
        refusals = await self.store.parties.refusals() | self.nodes.registry.refusals()
        with closing(LoopBridge()) as bridge:
            inside = [each for each in parties if each.node.access is Access.IN_HOUSE]
            hidden = None
            if outside := [each for each in parties if each not in inside]:
                hidden = await asyncio.to_thread(
                    HiddenLabelLearner, outside, start.rows, bridge, start.crowd, self.store, self.privacy
                )
            learners = hidden, start.own, InHouseLearner(inside, start.rows, bridge)
            loop = asyncio.get_running_loop()
            pipeline = Pipeline(
                [each for each in learners if each],
                lambda doing: loop.call_soon_threadsafe(progress, doing),
                partial(self._walk, parties, refusals, bridge),
                measures_parties=True,
            )
            try:
                trained = await asyncio.to_thread(pipeline.train, start.crowd, start.rows)
            except NoAgentLeftError as error:
                raise StateError(" ".join([str(error), *(hidden.notes if hidden else ())])) from None
        if start.own:
            crowd = await asyncio.to_thread(with_own_columns, trained.crowd, start.own, start.rows)
            trained = replace(trained, crowd=crowd)
        return trained, hidden

    def _walk(
        self,
        parties: Sequence[TrainingParty],
        refusals: Names,
        bridge: LoopBridge,
        crowd: Crowd,
        newcomers: Collection[str],
        shows_records: bool,
    ) -> TrainingWalk:
        """Take the walk with the nodes."""
        link = RemoteLink(crowd, Batch(), self.nodes, MOVE_SECONDS)
        link.shows_records = shows_records
        link.pinned = {agent.name: each.node for each in parties for agent in each.agents}
        met = bridge.wait_for(take_training_walk(crowd, newcomers, link))
        return replace(met, refused_by=refusers(crowd, refusals))


def _notes_on(parties: Sequence[TrainingParty], rows: OutOfFold) -> list[str]:
    notes = [f"{each.name}: {hint}" for each in parties if (hint := near_miss_hint(each.match.near_misses))]
    notes += [
        f"Warning: {each.name} keeps dated rows, and the labels have no dates, so it learned from its latest rows. "
        "If those came after the outcomes, the scores flatter. Train with --all, and name the dates with --time."
        for each in parties
        if each.match.dated and rows.times is None
    ]
    return notes + [
        f"{each.name}: {data.note[:200]}." for each in parties if (data := each.node.data) and data.stale
    ]
