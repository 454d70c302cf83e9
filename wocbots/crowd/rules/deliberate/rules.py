"""The default rules. docs/explanations/verdicts.md gives the reasons for them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.link import Link
from wocbots.crowd.pooling.confidence import levels_among
from wocbots.crowd.pooling.roster import last_stage_among, stretch_among, weights_among
from wocbots.crowd.pooling.trust import Trust
from wocbots.crowd.pooling.weighing import fit_pool, with_pool
from wocbots.crowd.rules import Change, Count, Recipe, Rules
from wocbots.crowd.rules.deliberate.revision import ROWS_WEIGHED, Baseline, labelled_opinions, reweighed
from wocbots.crowd.rules.deliberate.second_thoughts import changes_in, heard_before
from wocbots.crowd.rules.outcomes import OutcomeLog
from wocbots.crowd.transcript import RoundContext, Transcript
from wocbots.data.arrays import Floats
from wocbots.targets.scales import Line
from wocbots.targets.target import Values


class DeliberateRules(Rules):
    recipe = Recipe(stages=3)
    takes_any_task = True
    keeps_directions = True

    async def talk(self, crowd: Crowd, context: RoundContext, link: Link) -> Transcript:
        declined = {name: peers for name, peers in crowd.declined_peers.items() if name in context.roster}
        if choosers := [name for name in crowd.choosers if name in context.roster]:
            declined |= {
                name: peers for name, peers in (await link.should_interact(choosers)).items() if peers
            }
        first = await link.truth(replace(context, declined_peers=declined))
        silence = 0 * first.opinions  # all that a solitary agent has to add; NaN where it has no opinion
        transcript = replace(first, opinions=np.concatenate([first.opinions, silence, silence]))
        said, listeners = transcript.by_author(), crowd.hearing_of.keys() & context.roster.keys()
        early = set(first.context.early)  # if all are, the last exchange is not needed
        for exchange in ({1: listeners, 2: early}, {2: listeners - early}):
            heard = {
                (stage, name): group.by(name)
                for stage, names in exchange.items()
                if names
                for group in heard_before(stage, crowd, transcript)
                for name in group.places
                if name in names
            }
            thoughts = await link.update_prediction(heard) if heard else ()
            for (stage, name), thought in zip(heard, thoughts, strict=True):
                crowd.target.at_stage(said[name], stage)[:] += thought
        return transcript

    def count(self, crowd: Crowd, transcript: Transcript) -> Count:
        pool = crowd.trust.pool
        assert pool is not None
        counted = transcript.counted()
        opinions, weights = pool.line_up(counted, transcript.rows), weights_among(pool, counted)
        everyone = pool.shares(opinions, weights)
        if last_stage := crowd.trust.last_stage:
            everyone += last_stage_among(last_stage, pool, weights).shares(pool, opinions)
        shares = everyone[[pool.agents.index(name) for name in transcript.context.roster]]
        scores, target = pool.base + shares.sum(axis=0), pool.target
        figure, details = target.figures(target.mean(scores))
        if not target.has_classes:
            return Count(figure, shares, pool.base, details=details, stretch=stretch_among(pool, opinions))
        level = levels_among(
            pool, weights, crowd.confidence.cuts, scores, opinions, crowd.confidence_threshold
        )
        return Count(figure, shares, pool.base, level, details)

    def first_trust(self, crowd: Crowd, opinions: Floats, labels: Values, weights: Floats) -> Trust:
        records = super().first_trust(crowd, opinions, labels, weights).records
        pool = fit_pool(tuple(records), opinions, labels, weights, crowd.target, crowd.monotonic)
        return with_pool(records, pool, opinions)

    def revised_trust(self, crowd: Crowd, earlier: Crowd, outcomes: OutcomeLog) -> Trust:
        """Compute the trust afresh from training and the newest outcomes, so that no outcome counts twice."""
        reports = outcomes.newest(ROWS_WEIGHED)
        if reports and len((known := labelled_opinions(crowd, reports)).labels):
            pool = (outcomes.first or crowd).trust.pool
            assert pool is not None
            baseline = pool.remembered("baseline", lambda: Baseline(pool, outcomes.training()))
            return reweighed(crowd, baseline, known, outcomes)
        return crowd.trust

    def changes(self, crowd: Crowd, transcript: Transcript, line: Line) -> Iterator[list[Change]]:
        return changes_in(crowd, transcript, line)
