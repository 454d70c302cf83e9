"""Meetings under paper rules: one agent's part in them, and their replay from a transcript."""

from dataclasses import replace

import numpy as np

from wocbots.crowd import paper
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.paper import Stance
from wocbots.crowd.policies import PolicyRunner
from wocbots.crowd.transcript import Transcript
from wocbots.crowd.trust_snapshot import TrustSnapshot, trust_snapshot
from wocbots.tables.arrays import Floats


class Debater:
    """One agent's belief and trust, row by row, as its meetings change them."""

    def __init__(self, conduct: PolicyRunner, standing: TrustSnapshot, first_opinion: Floats) -> None:
        record = standing.records[conduct.agent]
        self.name = conduct.agent
        self._conduct = conduct
        self._standing = standing
        self.belief = paper.first_belief(first_opinion, record)
        self.trust: Floats = np.full(len(first_opinion), record.trust)

    def truth(self) -> Floats:
        """The belief that it chooses to show."""
        return self._conduct.show_belief(self.belief)

    def update_prediction(self, speaker: str, heard: Floats, speaker_trust: Floats) -> Floats:
        """Take in what the speaker showed. Returns the change that this agent makes to the speaker's trust."""
        change = (
            self._standing.trust_change(speaker, self.belief, heard) * self._conduct.policies.updates_trust
        )
        me = self._standing.stance(self.name, self.belief, self.trust)
        self.belief = self._conduct.score(me, self._standing.stance(speaker, heard, speaker_trust))
        return change

    def update_trust(self, change: Floats) -> None:
        self.trust = paper.adjusted(self.trust, np.clip(change, -paper.TRUST_STEP, paper.TRUST_STEP))


def meet(caller: Debater, guest: Debater) -> Floats:
    """Hold one meeting in-process. Returns its lines of the transcript (2, 2, rows)."""
    from_caller, from_guest = caller.truth(), guest.truth()
    for_caller = guest.update_prediction(caller.name, from_caller, caller.trust)
    for_guest = caller.update_prediction(guest.name, from_guest, guest.trust)
    caller.update_trust(for_caller)
    guest.update_trust(for_guest)
    return np.array([[from_guest, caller.belief], [from_caller, guest.belief]])


def closing_stances(crowd: Crowd, transcript: Transcript) -> dict[str, Stance]:
    """Where each agent ended. Its trust is worked out from what the others heard, never from its own word."""
    standings = {name: trust_snapshot(crowd, name) for name in transcript.context.roster}
    updates_trust = {agent.name: agent.policies.updates_trust for agent in crowd.agents}
    stances = {}
    for name, (first,) in transcript.by_author().items():
        record = crowd.trust.records[name]
        stances[name] = standings[name].stance(
            name, paper.first_belief(first, record), np.full(len(first), record.trust)
        )
    for number, meeting in transcript.context.held():
        for name, (heard, after) in zip(
            (meeting.caller, meeting.guest), transcript.beliefs[number], strict=True
        ):
            speaker = meeting.partner_of(name)
            change = standings[name].trust_change(speaker, stances[name].belief, heard) * updates_trust[name]
            stances[speaker] = replace(stances[speaker], trust=paper.adjusted(stances[speaker].trust, change))
            stances[name] = replace(stances[name], belief=after)
    return stances
