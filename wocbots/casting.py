"""Planning the agents: their names, columns, policies and shapes, from a user's choices and a table's columns."""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import count, islice
from math import ceil, comb
from random import Random
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from wocbots.crowd.agent import Agent
from wocbots.crowd.arena.policies import Policies
from wocbots.crowd.models.network import Shape
from wocbots.data.columns.column import Column
from wocbots.data.columns.constraints import (
    DIRECTIONS,
    PROTECTED,
    Constraints,
    on_columns,
    require_ordered,
    updated,
)
from wocbots.data.columns.inference import choose_columns
from wocbots.data.headers import find_column, source_of
from wocbots.errors import InputError, did_you_mean

TRAITS = {each.name: kind for kind in (Policies, Shape) for each in fields(kind)}


@dataclass(frozen=True)
class Role:
    """One agent, as a user describes it. `traits` are fields of `Policies` and `Shape`."""

    columns: Sequence[str]  # The names of the columns that the agent reads.
    name: str = ""  # The name of the agent. By default agents are numbered, as in "agent-01".
    # The agent's policies and shape, such as `{"movement": "teleport", "hidden": [8, 8]}`.
    traits: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CrowdSpec:
    """The agents that a user wants: `roles`, or a `count` to share the columns among, or else the usual count."""

    roles: Sequence[Role] = ()
    count: int | None = None
    ignore: Sequence[str] = ()
    traits: Mapping[str, Any] = field(default_factory=dict)  # for every agent, unless its role overrides them
    constraints: Constraints = field(default_factory=dict)


@dataclass(frozen=True)
class PlannedAgents:
    agents: list[Agent]
    columns: list[Column]
    left_out: dict[str, str]  # columns of no use, and why
    constraints: Constraints = field(default_factory=dict)  # those given, and those kept


def plan_agents(
    frame: pd.DataFrame,
    spec: CrowdSpec,
    reserved: Collection[str],
    seed: int = 0,
    taken: Collection[str] = (),
    keep_all: bool = False,
    kept: Constraints | None = None,
) -> PlannedAgents:
    """Choose the agents and their columns. No agent reads a `reserved` header or gets a name that is `taken`.

    The constraints that are `kept` from an earlier training hold too, for any column of theirs that the table has.
    """
    kept = kept or {}
    given = {
        name if on_columns(kept, [name]) else find_column(frame, name): rule
        for name, rule in spec.constraints.items()
    }
    constraints = updated(kept, given)
    protected = [name for name, rule in on_columns(constraints, frame.columns).items() if rule == PROTECTED]
    barred = {*reserved, *protected, *(find_column(frame, name) for name in spec.ignore)}
    if spec.roles:
        subsets = [_columns_of(frame, role, barred) for role in spec.roles]
        named = list(dict.fromkeys(name for subset in subsets for name in subset))
        columns, left_out = choose_columns(frame, named, keep_all=True)
    else:
        allowed = [name for name in frame.columns if name not in barred]
        columns, left_out = choose_columns(frame, allowed, keep_all=keep_all)
        if not columns:
            why = "".join(f' "{name}" is left out: {reason}.' for name, reason in list(left_out.items())[:5])
            raise InputError(f"There is no column to learn from in {source_of(frame)}.{why}")
        subsets = choose_subsets([column.name for column in columns], spec.count, seed)
    roles = spec.roles or [Role(subset) for subset in subsets]
    spare = _spare_names({*taken, *(role.name for role in roles)})
    agents = [
        _agent(role.name or next(spare), subset, {**spec.traits, **role.traits}).under(constraints)
        for role, subset in zip(roles, subsets, strict=True)
    ]
    for name, times in Counter([*taken, *(agent.name for agent in agents)]).most_common(1):
        if times > 1:
            raise InputError(f'Two agents are called "{name}". Give each its own name.')
    read = [column.name for column in columns]
    for name, rule in given.items():
        if rule in DIRECTIONS and not on_columns({name: rule}, read):
            why = f" It is left out: {left_out[name]}." if name in left_out else ""
            raise InputError(f'No agent reads "{name}", so it can\'t be {rule}.{why}')
    require_ordered(on_columns(constraints, read), columns)
    return PlannedAgents(agents, columns, left_out, constraints)


def _columns_of(frame: pd.DataFrame, role: Role, barred: Collection[str]) -> tuple[str, ...]:
    if isinstance(role.columns, str) or not len(role.columns):
        raise InputError(f"Each agent needs a list of at least one column, but got {role.columns!r}.")
    subset = tuple(dict.fromkeys(find_column(frame, str(name)) for name in role.columns))
    for name in set(subset).intersection(barred):
        raise InputError(
            f'No agent may read "{name}": it is the label, the id, protected or a column to ignore.'
        )
    return subset


def _spare_names(taken: Collection[str]) -> Iterator[str]:
    return (name for number in count(1) if (name := f"agent-{number:02}") not in taken)


def _agent(name: str, columns: tuple[str, ...], traits: Mapping[str, Any]) -> Agent:
    for unknown in traits.keys() - TRAITS.keys():
        raise InputError(f'An agent has no setting "{unknown}". {did_you_mean(unknown, TRAITS)}')
    policies, shape = _from_traits(Policies, traits), _from_traits(Shape, traits)
    policies.check()
    return Agent(name, columns, policies=policies, shape=shape)


def _from_traits(kind: type, traits: Mapping[str, Any]) -> Any:
    own = {key: value for key, value in traits.items() if TRAITS[key] is kind}
    try:
        return TypeAdapter(kind).validate_python(own)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        raise InputError(str(cause or f'The setting "{first["loc"][0]}" is wrong: {first["msg"]}.')) from None


SUBSET_SIZE = 4  # columns an agent, unless it takes more to cover them all
USUAL_AGENTS = 26
MOST_AGENTS = 1000
# Each of an agent's columns is chosen among so many, so that time grows no faster than the table.
CANDIDATES = 64


def choose_subsets(columns: Sequence[str], agents: int | None, seed: int) -> list[tuple[str, ...]]:
    """Choose each agent's columns, so that all are used about as often, and each beside as many others as possible."""
    if agents is not None and not 1 <= agents <= MOST_AGENTS:
        raise InputError(f"A crowd has from 1 to {MOST_AGENTS:,} agents, not {agents:,}.")
    size = min(SUBSET_SIZE, ceil(len(columns) / 2))
    agents = agents or min(USUAL_AGENTS, comb(len(columns), size), max(2 * len(columns), 3))
    size = max(size, ceil(len(columns) / agents))
    if size == len(columns):
        return [tuple(columns)] * agents
    random, uses, together = Random(seed), [0] * len(columns), Counter[tuple[int, int]]()
    queue = deque(Random(seed).sample(range(len(columns)), len(columns)))  # the least used come first
    subsets = []
    for _ in range(agents):
        subset: dict[int, None] = {}
        for _ in range(size):
            first = sorted(islice(queue, CANDIDATES))
            choices = [each for each in random.sample(first, len(first)) if each not in subset]
            latest = list(islice(reversed(subset), SUBSET_SIZE - 1))
            chosen = min(choices, key=lambda each: (uses[each], sum(together[each, held] for held in latest)))
            together.update(pair for held in latest for pair in ((chosen, held), (held, chosen)))
            queue.remove(chosen)
            queue.append(chosen)
            uses[chosen] += 1
            subset[chosen] = None
        subsets.append(tuple(columns[each] for each in sorted(subset)))
    return subsets
