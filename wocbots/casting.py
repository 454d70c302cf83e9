"""Who the agents are: their names, columns, policies and shapes, from a user's wishes and a table's columns."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import count
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from wocbots.crowd.agent import Agent
from wocbots.crowd.network import Shape
from wocbots.crowd.policies import Policies
from wocbots.errors import InputError, did_you_mean
from wocbots.tables.columns import Column
from wocbots.tables.headers import find_column, source_of
from wocbots.tables.inference import choose_columns
from wocbots.training.dealing import deal

TRAITS = {each.name: kind for kind in (Policies, Shape) for each in fields(kind)}


@dataclass(frozen=True)
class Role:
    """One agent, as a user describes it. `traits` are fields of `Policies` and `Shape`."""

    columns: Sequence[str]
    name: str = ""
    traits: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Wishes:
    """Either `roles`, or a `count` of agents to deal the columns to; with neither, the usual count."""

    roles: Sequence[Role] = ()
    count: int | None = None
    ignore: Sequence[str] = ()
    traits: Mapping[str, Any] = field(default_factory=dict)  # of every agent, unless its role has its own


@dataclass(frozen=True)
class Cast:
    agents: list[Agent]
    columns: list[Column]
    left_out: dict[str, str]  # columns of no use, and why


def cast(
    frame: pd.DataFrame,
    wishes: Wishes,
    reserved: Collection[str],
    seed: int = 0,
    taken: Collection[str] = (),
    keep_all: bool = False,
) -> Cast:
    """`reserved` are the headers of the label and the id, and `taken` the names of agents there already."""
    barred = {*reserved, *(find_column(frame, name) for name in wishes.ignore)}
    if wishes.roles:
        hands = [_hand(frame, role, barred) for role in wishes.roles]
        columns, left_out = choose_columns(
            frame, list(dict.fromkeys(name for hand in hands for name in hand)), keep_all=True
        )
    else:
        columns, left_out = choose_columns(
            frame, [name for name in frame.columns if name not in barred], keep_all=keep_all
        )
        if not columns:
            why = "".join(f' "{name}" is left out: {reason}.' for name, reason in list(left_out.items())[:5])
            raise InputError(f"There is no column to learn from in {source_of(frame)}.{why}")
        hands = deal([column.name for column in columns], wishes.count, seed)
    roles = wishes.roles or [Role(hand) for hand in hands]
    spare = _spare_names({*taken, *(role.name for role in roles)})
    agents = [
        _agent(role.name or next(spare), hand, {**wishes.traits, **role.traits})
        for role, hand in zip(roles, hands, strict=True)
    ]
    for name, times in Counter([*taken, *(agent.name for agent in agents)]).most_common(1):
        if times > 1:
            raise InputError(f'Two agents are called "{name}". Give each its own name.')
    return Cast(agents, columns, left_out)


def _hand(frame: pd.DataFrame, role: Role, barred: Collection[str]) -> tuple[str, ...]:
    if isinstance(role.columns, str) or not len(role.columns):
        raise InputError(f"Each agent needs a list of at least one column, but got {role.columns!r}.")
    hand = tuple(dict.fromkeys(find_column(frame, str(name)) for name in role.columns))
    for name in set(hand).intersection(barred):
        raise InputError(f'No agent may read "{name}": it is the label, the id or a column to ignore.')
    return hand


def _spare_names(taken: Collection[str]) -> Iterator[str]:
    return (name for number in count(1) if (name := f"agent-{number:02}") not in taken)


def _agent(name: str, columns: tuple[str, ...], traits: Mapping[str, Any]) -> Agent:
    for unknown in traits.keys() - TRAITS.keys():
        raise InputError(f'An agent has no setting "{unknown}". {did_you_mean(unknown, TRAITS)}')
    policies, shape = (
        _built(kind, {key: value for key, value in traits.items() if TRAITS[key] is kind})
        for kind in (Policies, Shape)
    )
    policies.check()
    return Agent(name, columns, policies=policies, shape=shape)


def _built(kind: type, traits: Mapping[str, Any]) -> Any:
    try:
        return TypeAdapter(kind).validate_python(traits)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        raise InputError(str(cause or f'The setting "{first["loc"][0]}" is wrong: {first["msg"]}.')) from None
