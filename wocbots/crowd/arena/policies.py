"""Policies by name: the built-in ones, and those that installed packages add through entry points."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from inspect import Parameter, signature
from typing import Any

import numpy as np

from wocbots.crowd.arena import moving, talking
from wocbots.crowd.arena.ruling import Proposal
from wocbots.crowd.arena.walk import Venue
from wocbots.crowd.pooling.trust import Record
from wocbots.data.arrays import Floats
from wocbots.errors import AgentError, InputError, did_you_mean

Policy = Callable[..., Any]

BUILT_IN: dict[str, dict[str, Policy]] = {
    "placement": {
        "random": moving.random_place,
        "similar-together": moving.similar_together,
        "similar-apart": moving.similar_apart,
    },
    "movement": {
        "step": moving.one_step,
        "teleport": moving.teleport,
        "toward": moving.toward,
        "follow": moving.follow,
    },
    "interaction": {"always": talking.always, "selective": talking.selective},
    "truth": {"truthful": talking.truthful, "deceiving": talking.deceiving},
    "scoring": {"influence": talking.persuaded, "stubborn": talking.stubborn},
}
ARGUMENTS: dict[Policy, tuple[Callable[[str], object], str]] = {  # its reader, and what a user must write
    moving.toward: (moving.read_cell, 'a cell, as in "toward:4,2,0"'),
    talking.selective: (talking.read_margin, 'a margin of accuracy from -1 to 1, as in "selective:0.05"'),
}
MOST_CHOICES = 16  # cells in one proposal


@dataclass(frozen=True)
class Policies:
    """An agent's policies, each written as `name` or `name:argument`."""

    placement: str = "random"
    movement: str = "step"
    interaction: str = "always"
    truth: str = "truthful"
    scoring: str = "influence"
    updates_trust: bool = True

    @property
    def walk_is_built_in(self) -> bool:
        placement, movement = self.placement.partition(":")[0], self.movement.partition(":")[0]
        return placement in BUILT_IN["placement"] and movement in BUILT_IN["movement"]

    @property
    def is_choosy(self) -> bool:
        return self.interaction != "always"

    def check(self) -> None:
        for kind in BUILT_IN:
            load(kind, getattr(self, kind))

    def check_target(self, agent: str, venue: Venue) -> None:
        """Raise if the agent heads for an unknown agent or cell. The venue must hold the whole crowd."""
        name, _, target = self.movement.partition(":")
        if name == "follow" and target not in venue.columns:
            raise InputError(
                f'{agent} follows "{target}", but no agent has that name. {did_you_mean(target, venue.columns)}'
            )
        if name == "toward" and moving.read_cell(target) not in venue.plan.room_of:
            raise InputError(
                f"{agent} heads toward [{target}], which is outside the arena. "
                "Choose a cell in it, counting from 0, or give a bigger floor plan."
            )


@cache
def load(kind: str, choice: str) -> Policy:
    name, _, argument = choice.partition(":")
    policy = BUILT_IN[kind].get(name) or _installed(kind, name)
    taken = signature(policy).parameters.get("argument")
    if argument and not taken:
        raise InputError(f'The {kind} policy "{name}" takes no argument, but got "{argument}".')
    if not argument and taken and taken.default is Parameter.empty:
        raise InputError(f'The {kind} policy "{name}" needs an argument. Write it as "{name}:...".')
    if argument and policy in ARGUMENTS:
        read, wanted = ARGUMENTS[policy]
        try:
            read(argument)
        except ValueError:
            raise InputError(f'The {kind} policy "{name}" takes {wanted}, but got "{argument}".') from None
    return (lambda *given: policy(*given, argument=argument)) if argument else policy


def _installed(kind: str, name: str) -> Policy:
    installed = entry_points(group=f"wocbots.{kind}")
    if name not in installed.names:
        known = ", ".join([*BUILT_IN[kind], *sorted(installed.names)])
        raise InputError(f'There is no {kind} policy "{name}". The known ones are: {known}.')
    try:
        policy: Policy = installed[name].load()
        signature(policy)
    except Exception as error:
        raise InputError(
            f'The {kind} policy "{name}" can\'t be loaded from {installed[name].value} '
            f"({type(error).__name__}: {error}). Mend or reinstall its package."
        ) from error
    return policy


@dataclass(frozen=True)
class PolicyRunner:
    """Runs one agent's policies. If a policy raises or gives an invalid answer, the agent is excluded."""

    agent: str
    policies: Policies

    def propose(self, view: moving.View) -> Proposal:
        with self._policy("movement" if view.step else "placement") as policy:
            cells = tuple((int(x), int(y), int(floor)) for x, y, floor in policy(view))
            return Proposal(self.agent, cells[:MOST_CHOICES])

    def accepts(self, other: str, records: Mapping[str, Record]) -> bool:
        with self._policy("interaction") as policy:
            return bool(policy(*(talking.Peer(name, records[name]) for name in (self.agent, other))))

    def declined(self, records: Mapping[str, Record]) -> tuple[str, ...]:
        return tuple(name for name in records if name != self.agent and not self.accepts(name, records))

    def show(self, opinion: Floats) -> Floats:
        if self.policies.truth == "truthful":  # nothing to check, and this is on every call's path
            return opinion
        with self._policy("truth") as policy:
            return _checked_answer(opinion, policy(opinion))

    def show_belief(self, belief: Floats) -> Floats:
        with self._policy("truth") as policy:
            return _checked_belief(belief, policy(belief))

    def score(self, listener: talking.Stance, speaker: talking.Stance) -> Floats:
        with self._policy("scoring") as policy:
            return _checked_belief(listener.belief, policy(listener, speaker))

    @contextmanager
    def _policy(self, kind: str) -> Iterator[Policy]:
        choice = getattr(self.policies, kind)
        try:
            yield load(kind, choice)
        except Exception as error:
            reason = f'its {kind} policy "{choice}" raised {type(error).__name__}'
            raise AgentError(self.agent, reason) from error


def _checked_answer(original: Floats, answer: Floats) -> Floats:
    """Return a policy's answer, after checking that it is finite in the same rows as the original."""
    answer = np.asarray(answer, np.float32)
    if not np.array_equal(np.isfinite(answer), np.isfinite(original)):
        raise ValueError("a policy must answer with one finite number for each row it was given one")
    return answer


def _checked_belief(original: Floats, answer: Floats) -> Floats:
    belief = _checked_answer(original, answer)
    if (np.abs(belief) > 1).any():  # or an agent could sway others by claiming more than certainty
        raise ValueError("a belief is from -1 to 1")
    return belief
