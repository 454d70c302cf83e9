"""What a party's agent of format 1 hears. Only its own file said so, so this is migrated when its node joins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wocbots.crowd.agent import Agent
from wocbots.crowd.hearing import Hearing, Listening, hear
from wocbots.crowd.pooling.pool import Pool
from wocbots.data.arrays import Ints
from wocbots.errors import InputError
from wocbots.store.codec import json_converter
from wocbots.store.migrations.crowd_4 import with_pool
from wocbots.store.migrations.crowd_6 import with_target


@dataclass(frozen=True)
class SharedListening:
    pool: Pool
    voices: Ints


def hearing_from(agent: Agent, stages: Sequence[Any]) -> Hearing:
    """Return the agent's hearing, from the JSON that its node shared for each second thought."""
    try:
        migrated = [with_target(with_pool(each)) for each in stages]
        shared = json_converter().structure(migrated, list[SharedListening])
        first, second = (Listening(each.pool, {agent.name: each.voices}) for each in shared)
        for listening in (first, second):  # what can't be used must fail here, and not in everyone's rounds
            list(hear(listening, {}, {agent.name: ()}, rows=1))
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The model file of {agent.name} doesn't say what it hears. Restore it from a copy."
        ) from error
    return Hearing(agent.version, (first, second), {}, chooses_each_round=True)
