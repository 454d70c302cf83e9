"""How outcomes change lasting trust, records and advice."""

from dataclasses import replace

from wocbots.crowd import equations
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.paper.debate import closing_stances, meeting_sides
from wocbots.crowd.transcript import Transcript
from wocbots.crowd.trust import Advice, Trust, count_right
from wocbots.tables.arrays import Bools, Floats


def committed(
    crowd: Crowd, then: Crowd, transcript: Transcript, labels: Bools, correction: bool = False
) -> Trust:
    """Make the rows' changes of trust lasting, and add the rows to the records.

    A `correction` is for rows that were committed with the opposite labels. Equation 7 doesn't
    look at a row's own outcome, so only the counts of who was right change.
    """

    def recount(beliefs: Floats) -> tuple[int, int]:
        heard, right = count_right(beliefs, labels)
        return (0, 2 * right - heard) if correction else (heard, right)

    names = crowd.unchanged_since(transcript.context.roster)
    records = dict(crowd.trust.records)
    for name, stance in closing_stances(then, transcript).items():
        if name in names:
            record, (outcomes, right) = records[name], recount(stance.belief)
            changes = stance.trust - then.trust.records[name].trust
            trust = record.trust if correction else equations.lasting(record.trust, changes)
            records[name] = replace(
                record, trust=trust, outcomes=record.outcomes + outcomes, right=record.right + right
            )
    advice = {listener: dict(each) for listener, each in crowd.trust.advice.items()}
    for _, listener, speaker, heard, _ in meeting_sides(transcript):
        if {listener, speaker} <= names:
            rows, right = recount(heard)
            so_far = advice.setdefault(listener, {}).get(speaker, Advice())
            advice[listener][speaker] = Advice(so_far.heard + rows, so_far.right + right)
    return Trust(records, advice=advice)


def carried_over(crowd: Crowd, earlier: Crowd) -> Trust:
    """The crowd's trust, with the records and advice that its unchanged agents had in the earlier one."""
    names = crowd.unchanged_since({agent.name: agent.version for agent in earlier.agents})
    records = {**crowd.trust.records, **{name: earlier.trust.records[name] for name in names}}
    advice = {
        listener: {speaker: each for speaker, each in heard.items() if speaker in names}
        for listener, heard in earlier.trust.advice.items()
        if listener in names
    }
    return Trust(records, advice=advice)
