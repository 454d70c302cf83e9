"""The calls by which the aggregator trains a party's agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from wocbots.crowd.hearing import Heard
from wocbots.data.arrays import Bools, Floats
from wocbots.data.columns.constraints import Constraints
from wocbots.learners.additive.messages import Answer, Briefing, Sums
from wocbots.learners.learner import StageRequest


@dataclass(frozen=True)
class TrainingRows:
    """The rows of a training that one party is sent."""

    ids: Sequence[str] = ()
    times: Floats | None = None
    target: str = ""  # the label's name, if the party has a column of that name
    constraints: Constraints = field(default_factory=dict)  # on the party's own columns


@dataclass(frozen=True)
class IdMatch:
    """Which of those rows a party holds."""

    held: Bools
    near_misses: int = 0  # ids that would match but for their spelling
    dated: bool = False  # whether its answers depend on the times
    near_repeats: int = 0  # rows that look like one case seen several times
    out_of_time: int = 0  # rows whose ids it holds only at other times
    seal: str = ""  # names the key with which it seals its questions about labels
    many_names: Sequence[str] = ()  # its agents that have a category column of many names
    # The categories that are too rare to learn from hidden labels, if their rows are many.
    names_left_out: int = 0
    kinds: Mapping[str, str] = field(default_factory=dict)  # of the columns that it would learn from sums


@dataclass(frozen=True)
class FirstRows:
    """What a run with hidden labels starts from."""

    rows: TrainingRows
    held_back: Bools
    key: bytes  # the public key with which the labels are encrypted


@dataclass(frozen=True)
class SumsRequest:
    """One stage of a training with hidden labels."""

    version: str
    stage: int  # below 0 for a step of a survey, after which the agents give no opinions
    stages: int
    briefings: Mapping[str, Briefing]  # for each agent asked
    given: FirstRows | Heard  # the rows up to stage 0, and what was heard at each later stage


class TrainingCalls(Protocol):
    """A party's part in a training. Opinions are by agent, and on the rows that the party was sent."""

    async def match_ids(self, rows: TrainingRows, training: str, count_repeats: bool) -> IdMatch:
        """Return which rows the party holds. `training` names this training in the party's own log."""

    async def learn(self, request: StageRequest, rows: TrainingRows) -> Mapping[str, Floats]:
        """Learn one stage from the labels, and return the opinions. Only stage 0 needs the `rows`."""

    async def sum_labels(self, request: SumsRequest) -> Mapping[str, Sequence[Sums]]:
        """Return, for each agent, the encrypted sums that it wants to learn from."""

    async def learn_from_sums(
        self, version: str, answers: Mapping[str, Sequence[Answer]]
    ) -> Mapping[str, Floats]:
        """Learn one stage from the noisy answers to those sums and to earlier ones, and return the opinions."""

    async def rethink(self, agent: str, stage: int, heard: Floats) -> Floats:
        """Return a second thought on the last run's held-back rows. `heard` is (inputs, rows), flattened."""
