"""Having the agents of a round hold their meetings, and reading what came of them."""

from collections.abc import Awaitable, Mapping
from dataclasses import replace

import numpy as np

from wocbots.aggregator.nodes.attempt import Attempt
from wocbots.aggregator.nodes.paper.failed_pairs import FailedPairs
from wocbots.calls.meetings import Deliberation, Engagement
from wocbots.calls.node import NodeCalls
from wocbots.calls.rounds import Answer, Rows, reshaped
from wocbots.crowd.arena.walk import Meeting, meetings_of
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.paper.debate import snapshots_for
from wocbots.crowd.transcript import RoundContext, Transcript
from wocbots.errors import AgentError, InputError


async def hold_meetings(
    crowd: Crowd, context: RoundContext, attempt: Attempt
) -> tuple[Transcript, dict[str, Deliberation]]:
    """Return the first opinions, and what each walker says of its meetings. A solitary agent has none."""
    snapshots = snapshots_for(crowd, context)
    schedules = {name: meetings_of(name, context.walk.meetings) for name in context.walk.paths}

    def engagement(name: str, number: int, meeting: Meeting) -> Engagement:
        node = attempt.nodes[partner := meeting.partner_of(name)]
        return Engagement(number, meeting.caller == name, partner, node.address, node.host)

    def open_round(calls: NodeCalls, rows: Rows) -> Awaitable[Answer]:
        if crowd.agent(name := rows.agent).solitary:
            return calls.rounds.truth(rows)
        engagements = [engagement(name, *each) for each in schedules.get(name, {}).items()]
        return calls.meetings.open_round(rows, engagements, snapshots[name])

    def deliberate(calls: NodeCalls, name: str) -> Awaitable[Deliberation]:
        return calls.meetings.deliberate(attempt.id, name, attempt.timeout)

    first = await attempt.first_opinions(context, open_round)
    # An agent gets as long again as its meetings may take, so one that waited in vain can still say so.
    answers = await attempt.ask(list(schedules), deliberate, waits=2)
    for name, answer in answers.items():
        try:
            beliefs = reshaped(answer.beliefs, "Its beliefs", len(schedules[name]), 2, first.rows)
        except InputError as error:
            raise AgentError(name, f"malformed answer: {error}") from None
        answers[name] = replace(answer, beliefs=beliefs)
    return first, answers


def with_meetings(first: Transcript, answers: Mapping[str, Deliberation], pairs: FailedPairs) -> Transcript:
    """Return the transcript with the beliefs. A failed meeting can't be made up for, so it excludes an agent."""
    meetings = first.context.walk.meetings
    beliefs = np.full((len(meetings), 2, 2, first.rows), np.nan, np.float32)
    failed: set[int] = set()
    declined: set[int] = set()
    for name, answer in answers.items():
        own, held = meetings_of(name, meetings), answer.beliefs.clip(-1, 1)
        held[:, 1, np.isnan(first.by_author()[name][0])] = np.nan
        beliefs[list(own), [int(each.guest == name) for each in own.values()]] = held
        failed |= own.keys() & answer.failed
        declined |= own.keys() & answer.declined
    if failed:
        pairs.note(meetings[number] for number in sorted(failed))
        raise AgentError(*next(iter(pairs.to_drop(answers).items())))
    return replace(first, context=replace(first.context, declined=tuple(sorted(declined))), beliefs=beliefs)
