"""Meetings: one agent's part in them, and their replay from a transcript."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from wocbots.crowd.arena.policies import PolicyRunner
from wocbots.crowd.arena.talking import Stance, agreement
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.trust import Advice, ConfidenceWeights, Record
from wocbots.crowd.rules import Change
from wocbots.crowd.rules.paper import equations
from wocbots.crowd.transcript import RoundContext, Transcript
from wocbots.data.arrays import Floats


@dataclass(frozen=True)
class TrustSnapshot:
    """What the aggregator tells one agent about itself and those whom it meets. No agent's word on itself is taken."""

    version: int
    records: Mapping[str, Record]
    confidence_weights: ConfidenceWeights
    advice: Mapping[str, Advice] = field(default_factory=dict)  # that this agent has had from each other


def trust_snapshot(crowd: Crowd, name: str, partners: Iterable[str]) -> TrustSnapshot:
    records = {each: crowd.trust.records[each] for each in (name, *partners)}
    advice = {each: heard for each, heard in crowd.trust.advice.get(name, {}).items() if each in records}
    return TrustSnapshot(crowd.version, records, crowd.settings.confidence_weights, advice)


class Debater:
    """One agent's belief and trust, row by row, as its meetings change them."""

    def __init__(self, behaviour: PolicyRunner, snapshot: TrustSnapshot, first_opinion: Floats) -> None:
        record = snapshot.records[behaviour.agent]
        self.name = behaviour.agent
        self._behaviour = behaviour
        self._snapshot = snapshot
        self.belief = equations.first_belief(first_opinion, record)
        self.trust: Floats = np.full(len(first_opinion), record.trust)

    @property
    def stance(self) -> Stance:
        return self._stance_of(self.name, self.belief, self.trust)

    def should_interact(self, other: str) -> bool:
        return self._behaviour.accepts(other, self._snapshot.records)

    def truth(self) -> Floats:
        """Return the belief that this agent chooses to show."""
        return self._behaviour.show_belief(self.belief)

    def trust_change(self, speaker: str, heard: Floats) -> Floats:
        """Return the change that this agent makes to the trust of a speaker who shows it this belief."""
        advice, record = self._snapshot.advice.get(speaker, Advice()), self._snapshot.records[speaker]
        change = equations.trust_change(advice, record.prior_performance, agreement(self.belief, heard))
        return change * self._behaviour.policies.updates_trust

    def update_prediction(self, speaker: str, heard: Floats, speaker_trust: Floats) -> Floats:
        """Take in what the speaker showed, and return the `trust_change` for it."""
        change = self.trust_change(speaker, heard)
        self.belief = self._behaviour.score(self.stance, self._stance_of(speaker, heard, speaker_trust))
        return change

    def update_trust(self, change: Floats) -> None:
        change = change.clip(-equations.TRUST_STEP, equations.TRUST_STEP)
        self.trust = equations.adjusted(self.trust, change)

    def _stance_of(self, name: str, belief: Floats, trust: Floats) -> Stance:
        record = self._snapshot.records[name]
        confidence = equations.confidence(record, self._snapshot.confidence_weights)
        return Stance(belief, trust, confidence, record.prior_performance)


def meet(caller: Debater, guest: Debater) -> Floats:
    """Hold one meeting in-process, and return its lines of the transcript (2, 2, rows)."""
    from_caller, from_guest = caller.truth(), guest.truth()
    for_caller = guest.update_prediction(caller.name, from_caller, caller.trust)
    for_guest = caller.update_prediction(guest.name, from_guest, guest.trust)
    caller.update_trust(for_caller)
    guest.update_trust(for_guest)
    return np.array([[from_guest, caller.belief], [from_caller, guest.belief]])


def snapshots_for(crowd: Crowd, context: RoundContext) -> dict[str, TrustSnapshot]:
    return {name: trust_snapshot(crowd, name, context.walk.partners[name]) for name in context.roster}


def _debaters(crowd: Crowd, transcript: Transcript) -> dict[str, Debater]:
    """Return the roster's agents as they are before any meeting."""
    snapshots = snapshots_for(crowd, transcript.context)
    return {
        name: Debater(crowd.agent(name).behaviour, snapshots[name], said[0])
        for name, said in transcript.by_author().items()
    }


def hold_meetings(crowd: Crowd, first: Transcript) -> Transcript:
    """Hold the walk's meetings in this process, and add them to the transcript of first opinions."""
    debaters, meetings = _debaters(crowd, first), first.context.walk.meetings
    beliefs, declined = np.full((len(meetings), 2, 2, first.rows), np.nan, np.float32), []
    for number, each in enumerate(meetings):
        caller, guest = debaters[each.caller], debaters[each.guest]
        if caller.should_interact(guest.name) and guest.should_interact(caller.name):
            beliefs[number] = meet(caller, guest)
        else:
            declined.append(number)
    return replace(first, context=replace(first.context, declined=tuple(declined)), beliefs=beliefs)


def meeting_sides(transcript: Transcript) -> Iterator[tuple[int, str, str, Floats, Floats]]:
    """Yield both sides of each meeting held: the step, listener, speaker, belief heard and listener's new belief."""
    for number, meeting in enumerate(transcript.context.walk.meetings):
        if number in transcript.context.declined:
            continue
        for side, listener in enumerate((meeting.caller, meeting.guest)):
            heard, after = transcript.beliefs[number, side]
            yield meeting.step, listener, meeting.partner_of(listener), heard, after


def closing_stances(crowd: Crowd, transcript: Transcript) -> dict[str, Stance]:
    """Return each agent's final stance. Its trust comes from what the others heard, never from its own word."""
    debaters = _debaters(crowd, transcript)
    for _, listener, speaker, heard, after in meeting_sides(transcript):
        debaters[speaker].update_trust(debaters[listener].trust_change(speaker, heard))
        debaters[listener].belief = after
    return {name: debater.stance for name, debater in debaters.items()}


def changes_in(crowd: Crowd, transcript: Transcript, row: int) -> Iterator[Change]:
    now = {
        name: chance(equations.first_belief(said[0, row : row + 1], crowd.trust.records[name])[0])
        for name, said in transcript.by_author().items()
        if not np.isnan(said[0, row])
    }
    for step, name, partner, heard, after in meeting_sides(transcript):
        if name in now:
            shown, before, now[name] = heard[row], now[name], chance(after[row])
            side = "agreed" if (shown > 0) == (before >= 0.5) else "disagreed"
            said = "had no opinion" if np.isnan(shown) else f"{side}, with certainty {abs(shown):.2f}"
            yield Change(name, 1, step, partner, before, now[name], f"{partner} {said}")


def chance(belief: float) -> float:
    """Convert a belief to a probability. A no with a certainty of one half stays just under 0.5."""
    return float(belief) if belief > 0 else min(1 + float(belief), 0.5 - 1e-9)
