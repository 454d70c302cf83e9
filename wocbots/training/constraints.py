"""Carrying constraints from one training to the next, and refusing those that a crowd could not keep.

A monotonic column reaches a verdict only through the first opinions of the agents that read it. Each learner makes
those opinions follow the column's direction. The pool never gives them a negative weight, and no second thought or
last stage hears them. So the guarantee rests on no other agent's model.
"""

from collections.abc import Sequence

from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.registry import rules_of
from wocbots.data.columns.column import Labels
from wocbots.data.columns.constraints import DIRECTIONS, PROTECTED, Constraints, on_columns
from wocbots.errors import InputError


def kept_from(earlier: Sequence[Crowd], labels: Labels, party: str = "") -> dict[str, str]:
    """Return the constraints that a training takes over: those on every agent, or else those on one party's.

    `earlier` is the question's live release or, if it has none, those of the other questions. A direction is lost if
    the labels differ.
    """
    kept: dict[str, str] = {}
    for live in earlier:
        of_party = [each.constraints for each in live.agents if each.party == party]
        for constraints in of_party if party else [live.schema.constraints]:
            kept |= {
                name: rule
                for name, rule in constraints.items()
                if kept.get(name) != PROTECTED and (live.labels == labels or rule not in DIRECTIONS)
            }
    return kept


def constraints_lost(live: Crowd | None, crowd: Crowd) -> list[str]:
    """Return a note on each constraint of the live release that the crowd no longer has.

    A party's own is not named, since not every caller may see its columns.
    """
    if live is None:
        return []
    notes = [
        f'"{name}" is {rule} in the live release, and not in this one.'
        for name, rule in _lost(live.schema.constraints, crowd.schema.constraints)
    ]
    for agent in (each for each in live.agents if each.party):
        now = {
            name: rule
            for each in crowd.agents_of(agent.party)
            for name, rule in crowd.agent(each).constraints.items()
        }
        notes += [
            f"{agent.party} keeps a column {rule} in the live release, and not in this one."
            for name, rule in _lost(agent.constraints, now)
            if not on_columns(live.schema.constraints, [name])
        ]
    return list(dict.fromkeys(notes))


def _lost(before: Constraints, now: Constraints) -> list[tuple[str, str]]:
    kept = on_columns(now, before)
    return [(name, rule) for name, rule in before.items() if kept.get(name) != rule]


def require_keepable(crowd: Crowd, newcomers: Sequence[Agent]) -> None:
    """Raise unless the crowd's constraints and the newcomers' own will hold, once the newcomers are trained."""
    for agent in crowd.agents:
        for name, rule in on_columns(crowd.schema.constraints, agent.columns).items():
            if agent.constraints.get(name) != rule:
                raise InputError(
                    f'{agent.name} has already learned from "{name}", so making it {rule} takes training everyone '
                    "again, with `wocbots fit` or `wocbots train --all`."
                )
    for agent in newcomers:
        for name in agent.directions:
            if reason := _why_not_monotonic(crowd, agent):
                raise InputError(f'{agent.name} can\'t keep "{name}" {agent.constraints[name]}: {reason}.')


def _why_not_monotonic(crowd: Crowd, agent: Agent) -> str:
    if crowd.target.shape:
        return "several classes have no order. Ask a yes or no question about the class that matters"
    if not rules_of(crowd).keeps_directions:
        return f"under {crowd.settings.rules} rules other agents can turn its opinion round. Use the default rules"
    if agent.policies.truth != "truthful":
        return f'its truth policy is "{agent.policies.truth}"'
    if agent.shape.activation == "silu":
        return 'the activation "silu" both falls and rises. Use "relu" or "tanh"'
    if agent.party and agent.solitary:
        return "its node fits a model of its own"
    return ""
