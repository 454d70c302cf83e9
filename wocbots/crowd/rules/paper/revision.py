"""How outcomes change lasting trust, records and advice."""

from dataclasses import replace

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.trust import Advice, Trust, count_right
from wocbots.crowd.rules.paper import equations
from wocbots.crowd.rules.paper.debate import closing_stances, meeting_sides
from wocbots.crowd.transcript import Transcript
from wocbots.data.arrays import Bools, Floats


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
            trust = record.trust if correction else equations.lasting(record.trust, changes)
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
