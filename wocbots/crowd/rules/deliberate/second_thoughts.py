"""What each agent hears before a second thought. A round and its explanation both work it out here."""

from collections.abc import Iterator, Sequence

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.hearing import Heard
from wocbots.crowd.refusals import hear_if_allowed
from wocbots.crowd.rules import NOTHING_NEW, Change
from wocbots.crowd.transcript import RoundContext, Transcript
from wocbots.targets.scales import Line, Scale


def heard_before(stage: int, crowd: Crowd, transcript: Transcript) -> Iterator[Heard]:
    context, said = transcript.context, transcript.by_author()
    for hearing in crowd.hearings:
        listening = hearing.stages[stage - 1]
        listeners = [name for name in listening.voices if context.roster.get(name) == hearing.version]
        excluded = {name: _excluded_for(name, crowd, context) for name in listeners}
        refused_by = {name: _refusers_of(name, crowd, context) for name in listeners}
        yield from hear_if_allowed(listening, said, excluded, refused_by, transcript.rows)


def missed_someone(listener: str, crowd: Crowd, context: RoundContext) -> bool:
    """Return whether an agent heard in training, alone or in the pool, was away, suspended or refused the listener."""
    if (hearing := crowd.hearing_of.get(listener)) is None:
        return False
    never_heard = listener, *hearing.declined_peers.get(listener, ()), *hearing.refused_by.get(listener, ())
    missed = {*context.suspended, *context.refused_by.get(listener, ())}
    return any(
        author not in context.roster or author in missed
        for author in set(hearing.stages[0].pool.agents).difference(never_heard)
    )


def _excluded_for(listener: str, crowd: Crowd, context: RoundContext) -> tuple[str, ...]:
    """Return whom the listener may not hear.

    A listener that never saw a label hears no model that has, even under a name that it heard in training.
    Nor does anyone hear a monotonic agent that has taken the name of an unconstrained one.
    """
    known = crowd.hearing_of[listener].stages[0].pool.monotonic
    return (
        *context.excluded_for(listener),
        *(() if listener in crowd.saw_labels else crowd.saw_labels),
        *(name for name in crowd.monotonic if name not in known),
    )


def _refusers_of(listener: str, crowd: Crowd, context: RoundContext) -> tuple[str, ...]:
    """Return the agents that refuse the listener now, or did when it was trained."""
    return (*context.refused_by.get(listener, ()), *crowd.hearing_of[listener].refused_by.get(listener, ()))


def changes_in(crowd: Crowd, transcript: Transcript, line: Line) -> Iterator[list[Change]]:
    """Yield each row's changes of opinion.

    A second thought corrects the pooled opinion that the agent heard. If it heard none, it corrects its own opinion.
    """
    context, said, target, scale = transcript.context, transcript.counted(), crowd.target, crowd.target.scale
    firsts = {name: line.total(target.at_stage(each, 0)) for name, each in said.items()}
    thoughts = {
        (stage, name): (
            line.total(group.pooled),
            np.nan_to_num(line.share(target.at_stage(said[name], stage))),
        )
        for stage in (1, 2)
        for group in heard_before(stage, crowd, transcript)
        for name in group.places
        if name in said
    }
    for row in range(transcript.rows):
        now = {name: each[row] for name, each in firsts.items() if not np.isnan(each[row])}
        changes = []
        for stage, name in ((stage, name) for stage in (1, 2) for name in now if (stage, name) in thoughts):
            heard, thought = (each[row] for each in thoughts[stage, name])
            if stage == 2 and name in context.early:
                heard = now[name]
                reason = f"{NOTHING_NEW}, and corrected its own opinion by {scale.share_text(thought)}"
            else:
                others = [each for each in _authors_heard(name, stage, crowd, context) if each in now]
                reason = _reason(others, heard, thought, scale, heard_all=not crowd.monotonic)
            before, now[name] = now[name], heard + thought
            changes.append(
                Change(name, stage, 0, "", scale.opinion(before), scale.opinion(now[name]), reason)
            )
        yield changes


def _authors_heard(listener: str, stage: int, crowd: Crowd, context: RoundContext) -> list[str]:
    """Return the other agents whom the listener hears one by one, if they have an opinion."""
    excluded = listener, *_excluded_for(listener, crowd, context), *_refusers_of(listener, crowd, context)
    excluded += crowd.monotonic if stage == 1 else ()
    authors = crowd.hearing_of[listener].stages[stage - 1].authors_heard_by(listener)
    return [each for each in authors if each not in excluded]


def _reason(others: Sequence[str], pooled: float, thought: float, scale: Scale, heard_all: bool) -> str:
    names = ", ".join(others) if len(others) <= 3 else f"{', '.join(others[:2])}, {len(others) - 2} others"
    heard = f"a pooled opinion of {scale.opinion_text(scale.opinion(pooled))}"
    if not heard_all:
        return f"{f'heard {names}, and ' if others else ''}corrected {heard} by {scale.share_text(thought)}"
    if others:
        heard = f"{names} and {heard}"
    return f"heard {heard}, and corrected it by {scale.share_text(thought)}"
