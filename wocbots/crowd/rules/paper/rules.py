"""The rules of Grimes and Breen (2019). Where the paper leaves a point open, these are our choices:

- A number goes in as the normal score of its rank. An agent with a blank input gives no opinion.
- A network has ReLU units, and trains for 50 epochs of about 32 batches. Its rate of 0.005 falls to zero over the
  second half. Its accuracy, precision and recall come from a tenth of the rows, which are held out.
- Confidence is 0.3 accuracy + 0.5 precision + 0.2 recall.
- Certainty starts within 0.5 to 0.99, and stays within 0.01 to 0.99 after equation 4.
- Until five outcomes are known, prior accuracy is the held-out accuracy, and prior performance is 1. Then they are the
  running accuracy, and 1 + 0.6 (running accuracy - 0.5).
- In equation 7, `doAgree` is +1 or -1, and `percCorrect` is kept for each pair. Trust stays within 0 to 1. A row's
  changes of trust last only once its outcome is reported.
- The arena has about two cells for each agent. The walk takes 10 steps, or a tenth of the number of agents if that is
  more. All the rows that a roster decides share one walk.
- A tied vote gives the positive label. Confidence levels measure agreement, and not accuracy.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from wocbots.crowd.agent import Agent
from wocbots.crowd.arena.walk import Venue
from wocbots.crowd.crowd import Crowd, Settings
from wocbots.crowd.link import Link
from wocbots.crowd.local_walk import take_walk
from wocbots.crowd.pooling.trust import Advice, Trust, count_right
from wocbots.crowd.rules import Change, Count, Descent, Recipe, Rules
from wocbots.crowd.rules.outcomes import OutcomeLog
from wocbots.crowd.rules.paper.debate import chance, changes_in, closing_stances, hold_meetings, meeting_sides
from wocbots.crowd.rules.paper.equations import first_belief, lasting
from wocbots.crowd.rules.paper.votes import VOTES, votes_of
from wocbots.crowd.transcript import RoundContext, Transcript, transcript_of
from wocbots.data.arrays import Bools, Floats
from wocbots.targets.scales import Line

EPOCHS = 50


def _descent(rows: int, epochs: int) -> Descent:
    batch = max(32, min(rows // 32, 1024))
    steps = (epochs or EPOCHS) * -(-rows // batch)
    return Descent("adam", steps, batch, learning_rate=0.005, weight_decay=0.01)


def venue_of(settings: Settings, roster: Iterable[Agent]) -> Venue:
    venue = settings.venue(roster)
    steps = settings.steps or max(10, len(venue.walkers) // 10)
    return replace(venue, steps=steps, until_all_heard=False, most_meetings=settings.most_meetings)


class PaperRules(Rules):
    recipe = Recipe(
        folds=10, copies=1, hidden=0, needs_every_cell=True, encodes_with_labels=False, descent=_descent
    )
    unit = VOTES.name
    usual_share = 50.0
    chief_measure = "accuracy"  # a share of the votes makes a poor probability
    trust_meaning = "the paper's score, from 0 to 1"
    note_on_worth = "The others then take another walk, so a small difference may be chance."
    meets_directly = True
    confidence_cuts = (1.0, 0.9, 0.75)  # the winning side's share of the votes, as in the swarm tally

    async def talk(self, crowd: Crowd, context: RoundContext, link: Link) -> Transcript:
        walk = await link.walk(venue_of(crowd.settings, map(crowd.agent, context.roster)))
        return await link.meet(replace(context, walk=walk))

    def hold_meetings(self, crowd: Crowd, first: Transcript) -> Transcript:
        return hold_meetings(crowd, first)

    def replay(self, crowd: Crowd, context: RoundContext, said: Floats) -> Transcript:
        walk = take_walk(venue_of(crowd.settings, map(crowd.agent, context.roster)), crowd.agents)
        return hold_meetings(crowd, transcript_of(replace(context, walk=walk), said))

    def count(self, crowd: Crowd, transcript: Transcript) -> Count:
        votes, level = votes_of(crowd, closing_stances(crowd, transcript), transcript.rows)
        margin = votes.sum(axis=0) / np.maximum(np.abs(votes).sum(axis=0), 1e-12)
        return Count(0.5 + 0.5 * margin, votes, level=level)

    def excluded(self, crowd: Crowd, without: Iterable[str] = ()) -> dict[str, str]:
        return crowd.trust.suspended | super().excluded(crowd, without)

    def first_trust(self, crowd: Crowd, opinions: Floats, labels: Bools, weights: Floats) -> Trust:
        records = super().first_trust(crowd, opinions, labels, weights).records
        dropped = "dropped for an accuracy under 50%"
        reasons = {name: dropped if each.accuracy < 0.5 else "" for name, each in records.items()}
        return Trust({name: replace(each, suspended=reasons[name]) for name, each in records.items()})

    def revised_trust(self, crowd: Crowd, earlier: Crowd, outcomes: OutcomeLog) -> Trust:
        trust = carried_over(crowd, earlier)
        for reports, correction in ((outcomes.corrected, True), (outcomes.added, False)):
            for each in reports:
                now, then = replace(crowd, trust=trust), outcomes.release(each.release)
                trust = committed(now, then, each.transcript, each.labels == 1, correction)
        return trust

    def party_trust(self, trusts: Sequence[float]) -> float:
        return sum(trusts) / len(trusts)

    def first_opinion(self, crowd: Crowd, agent: str, log_odds: float) -> float:
        return chance(first_belief(np.array([log_odds]), crowd.trust.records[agent])[0])

    def changes(self, crowd: Crowd, transcript: Transcript, line: Line) -> Iterator[list[Change]]:
        return (list(changes_in(crowd, transcript, row)) for row in range(transcript.rows))

    def check(self, settings: Settings) -> None:
        """Accept any settings, since all of them apply under paper rules."""


def committed(
    crowd: Crowd, then: Crowd, transcript: Transcript, labels: Bools, correction: bool = False
) -> Trust:
    """Make the rows' changes of trust lasting, and add the rows to the records.

    A `correction` is for rows that were committed with the opposite labels. Equation 7 doesn't
    look at a row's own outcome, so only the counts of who was right change.
    """

    def recount(beliefs: Floats, rows_before: int, right_before: int) -> tuple[int, int]:
        heard, right = count_right(beliefs, labels)
        if correction:  # these records may lack the first report, if it came while other agents were live
            return rows_before, min(max(right_before + 2 * right - heard, 0), rows_before)
        return rows_before + heard, right_before + right

    names = crowd.unchanged_since(transcript.context.roster)
    records = dict(crowd.trust.records)
    for name, stance in closing_stances(then, transcript).items():
        if name in names:
            record = records[name]
            outcomes, right = recount(stance.belief, record.outcomes, record.right)
            changes = stance.trust - then.trust.records[name].trust
            trust = record.trust if correction else lasting(record.trust, changes)
            records[name] = replace(record, trust=trust, outcomes=outcomes, right=right)
    advice = {listener: dict(each) for listener, each in crowd.trust.advice.items()}
    for _, listener, speaker, heard, _ in meeting_sides(transcript):
        if {listener, speaker} <= names:
            so_far = advice.setdefault(listener, {}).get(speaker, Advice())
            advice[listener][speaker] = Advice(*recount(heard, so_far.heard, so_far.right))
    return Trust(records, advice=advice)


def carried_over(crowd: Crowd, earlier: Crowd) -> Trust:
    """Return the crowd's trust, with the records and advice that its unchanged agents had in the earlier crowd."""
    names = crowd.unchanged_since({agent.name: agent.version for agent in earlier.agents})
    records = {**crowd.trust.records, **{name: earlier.trust.records[name] for name in names}}
    advice = {
        listener: {speaker: each for speaker, each in heard.items() if speaker in names}
        for listener, heard in earlier.trust.advice.items()
        if listener in names
    }
    return Trust(records, advice=advice)
