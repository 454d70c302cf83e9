"""How outcomes change lasting trust, under each set of rules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from wocbots.crowd import paper
from wocbots.crowd.audit import Auditor, Experience
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.debate import closing_stances
from wocbots.crowd.out_of_fold import OutOfFold
from wocbots.crowd.transcript import Transcript
from wocbots.crowd.trust import Advice, Trust
from wocbots.crowd.weighing import reweigh, with_pool
from wocbots.tables.arrays import Bools, Floats, Ints

ROWS_WEIGHED = 20_000  # the most training rows, and the most outcomes, that weights are refitted to
ROWS_AUDITED = 500  # at a time, from the newest back
ROWS_TO_CLEAR = 200  # sound opinions since its last failed audit, after which an agent is heeded again


def unchanged(crowd: Crowd, roster: Mapping[str, str]) -> set[str]:
    """The agents whose model is still the one they had on that roster. An outcome bears on no other."""
    return {agent.name for agent in crowd.agents if roster.get(agent.name) == agent.version}


def experience_of(crowd: Crowd, reports: Sequence[tuple[Transcript, Bools]], order: Ints) -> Experience:
    """Reports joined and put in `order`, less the rows on which no present model spoke."""
    assert crowd.trust.pool is not None
    opinions, heeded = [], []
    for transcript, _ in reports:
        names = unchanged(crowd, transcript.context.roster)
        said = {name: each for name, each in transcript.by_author().items() if name in names}
        opinions.append(crowd.trust.pool.line_up(said, transcript.rows))
        counted = np.array([agent.name not in transcript.context.unheeded for agent in crowd.agents])
        heeded.append(counted[:, None] & ~np.isnan(opinions[-1][0]))
    labels = np.concatenate([labels for _, labels in reports])
    joined = Experience(np.concatenate(opinions, axis=-1), np.concatenate(heeded, axis=-1), labels).take(
        order
    )
    return joined.take(~np.isnan(joined.opinions[0]).all(axis=0))


def reweighed(crowd: Crowd, out_of_fold: OutOfFold, experience: Experience) -> Trust:
    """Default rules: suspend those who fail their audit, and refit the weights to training and sound outcomes."""
    assert crowd.trust.pool is not None
    sample = np.random.default_rng(0).permutation(len(out_of_fold.labels))[:ROWS_WEIGHED]
    taught, labels, weights = (
        out_of_fold.final.opinions[..., sample],
        out_of_fold.labels[sample],
        out_of_fold.weights[sample],
    )
    trained = reweigh(crowd.trust.pool, taught, labels, weights)
    suspended, sound = _audit(Auditor(trained, taught, labels), experience)
    opinions = np.concatenate([taught, sound.opinions], axis=-1)
    pool = reweigh(
        trained,
        opinions,
        np.concatenate([labels, sound.labels]),
        np.pad(weights, (0, len(sound.labels)), constant_values=1),
    )
    records = {}
    for place, name in enumerate(pool.agents):
        outcomes, right = _score(experience.opinions[0, place], experience.labels)
        records[name] = replace(
            crowd.trust.records[name], outcomes=outcomes, right=right, suspended=suspended.get(place, "")
        )
    opinions[:, [place for place, reason in suspended.items() if reason]] = np.nan
    return with_pool(records, pool, opinions)


def _audit(auditor: Auditor, experience: Experience) -> tuple[dict[int, str], Experience]:
    """Each agent's result on the newest rows that can judge it, and the experience with nothing suspect in it."""
    results: dict[int, str] = {}
    spoken = np.zeros(len(experience.heeded), int)
    opinions, sound = experience.opinions.copy(), np.ones(len(experience.labels), bool)
    for end in range(len(sound), 0, -ROWS_AUDITED):
        rows = slice(max(end - ROWS_AUDITED, 0), end)
        block = experience.take(rows)
        suspects = auditor.suspects(block)
        spoken += (~np.isnan(block.opinions[0])).sum(axis=1)
        results = dict.fromkeys(np.flatnonzero(spoken >= ROWS_TO_CLEAR).tolist(), "") | suspects | results
        sound[rows] = ~block.heeded[list(suspects)].any(axis=0)
        opinions[:, list(suspects), rows] = np.nan
    return results, replace(experience, opinions=opinions).take(sound)


def committed(
    crowd: Crowd, then: Crowd, transcript: Transcript, labels: Bools, correction: bool = False
) -> Trust:
    """Paper rules: make the rows' changes of trust lasting, and add the rows to the records.

    A `correction` is for rows that were committed with the opposite labels. Equation 7 doesn't
    look at a row's own outcome, so only the counts of who was right change.
    """

    def recount(beliefs: Floats) -> tuple[int, int]:
        heard, right = _score(beliefs, labels)
        return (0, 2 * right - heard) if correction else (heard, right)

    names = unchanged(crowd, transcript.context.roster)
    records = dict(crowd.trust.records)
    for name, stance in closing_stances(then, transcript).items():
        if name in names:
            record, (outcomes, right) = records[name], recount(stance.belief)
            trust = (
                record.trust
                if correction
                else paper.lasting(record.trust, stance.trust - then.trust.records[name].trust)
            )
            records[name] = replace(
                record, trust=trust, outcomes=record.outcomes + outcomes, right=record.right + right
            )
    advice = {listener: dict(each) for listener, each in crowd.trust.advice.items()}
    for number, meeting in transcript.context.held():
        if {meeting.caller, meeting.guest} <= names:
            for listener, (heard, _) in zip(
                (meeting.caller, meeting.guest), transcript.beliefs[number], strict=True
            ):
                speaker, (rows, right) = meeting.partner_of(listener), recount(heard)
                so_far = advice.setdefault(listener, {}).get(speaker, Advice())
                advice[listener][speaker] = Advice(so_far.heard + rows, so_far.right + right)
    return Trust(records, advice=advice)


def carried_over(crowd: Crowd, earlier: Crowd | None) -> Crowd:
    """Paper rules: the crowd with the records and advice that its unchanged agents had in the earlier one."""
    if earlier is None or crowd.trust.pool:
        return crowd
    names = unchanged(crowd, {agent.name: agent.version for agent in earlier.agents})
    records = {
        name: earlier.trust.records[name] if name in names else each
        for name, each in crowd.trust.records.items()
    }
    advice = {
        listener: {speaker: each for speaker, each in heard.items() if speaker in names}
        for listener, heard in earlier.trust.advice.items()
        if listener in names
    }
    return replace(crowd, trust=Trust(records, advice=advice))


def _score(opinions: Floats, labels: Bools) -> tuple[int, int]:
    """How many rows had an opinion or belief, and on how many it took the right side."""
    spoke = ~np.isnan(opinions)
    return int(spoke.sum()), int((spoke & ((opinions >= 0) == labels)).sum())
