"""The interface of a set of rules, and the values that it supplies. Only `count` has no default.

The fields of a `Change` are described in protos/wocbots/v1/explanation.proto.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wocbots.crowd.crowd import Crowd, Settings
from wocbots.crowd.link import Link
from wocbots.crowd.pooling.trust import Trust, first_record
from wocbots.crowd.rules.outcomes import OutcomeLog
from wocbots.crowd.transcript import RoundContext, Transcript, transcript_of
from wocbots.data.arrays import Floats, Ints
from wocbots.errors import InputError
from wocbots.targets.scales import Line
from wocbots.targets.target import Details, PerOutput, Values


class Descent(NamedTuple):
    optimiser: str
    steps: int
    batch: int
    learning_rate: float
    weight_decay: float


def default_descent(rows: int, epochs: int) -> Descent:
    steps = epochs * -(-rows // 256) or max(100, min(rows // 20, 600), min(rows // 100, 6000))
    return Descent("adamw", steps, batch=256, learning_rate=0.01, weight_decay=min(1000 / rows, 3))


@dataclass(frozen=True)
class Recipe:
    """How a set of rules has its agents trained."""

    stages: int = 1  # how many opinions an agent gives on a row: its first, and any second thoughts
    folds: int = 3
    copies: int = 3  # of each network; copy k does not learn from fold k
    hidden: int = 16  # units; 0 for twice the inputs
    needs_every_cell: bool = False  # or else an agent lacks an opinion only if all its cells are blank
    encodes_with_labels: bool = True  # bins and target encodings
    descent: Callable[[int, int], Descent] = default_descent  # from the rows, and the epochs or 0


@dataclass(frozen=True)
class Unit:
    """How a verdict and its shares are named and shown."""

    name: str
    digits: int  # of a share
    is_probability: bool  # a verdict is then meant to be calibrated, and its shares start from the base rate
    quantity: str  # what a verdict's number is
    measure: str  # the same, before a label
    title: str  # the same, as a heading
    legend: str  # above a terminal's table of shares
    page_legend: str

    def sides_at(self, threshold: float) -> float:
        """Return the opinion from which an agent is on the positive side.

        A threshold on votes cuts only their count, since each agent votes for the label that it thinks likelier.
        """
        return threshold if self.is_probability else 0.5


LOG_ODDS = Unit(
    name="log-odds",
    digits=3,
    is_probability=True,
    quantity="probability",
    measure="probability of",
    title="Probability of",
    legend="Shares, in log-odds, start from the base rate and add up to the verdict",
    page_legend="The shares start from the base rate of {base_rate}, the answer before any agent speaks. "
    "They are log-odds, and take it to the verdict.",
)


@dataclass(frozen=True)
class Count:
    """The result of weighing a round. `base` plus a row's shares is its verdict, in the rules' unit."""

    probability: Floats  # (rows,) the target's chief figure
    shares: (
        Floats  # (agents on the roster, ..., rows), with an axis for the target's outputs if it has several
    )
    base: PerOutput = 0.0
    level: Ints | None = None  # of confidence, where it doesn't follow from the probability
    details: Details = ()
    stretch: Floats | None = None  # how many times greater than usual each error should be, for those absent


NOTHING_NEW = "heard nothing new"  # how the reason begins if the agent was sent only what it had heard before


@dataclass(frozen=True)
class Change:
    """What one meeting or second thought did to one agent's opinion, as an explanation shows it."""

    agent: str
    stage: int
    step: int
    partner: str
    before: float
    after: float
    reason: str
    sides_at: float = 0.5

    @property
    def heard_news(self) -> bool:
        return not self.reason.startswith(NOTHING_NEW)

    @property
    def changed_sides(self) -> bool:
        return (self.before >= self.sides_at) != (self.after >= self.sides_at)


class Rules(ABC):
    recipe = Recipe()
    unit = LOG_ODDS.name  # of a share
    usual_share = 0.4  # in that unit
    chief_measure = "log_loss"  # by which reports compare crowds; or "accuracy"
    trust_meaning = "an agent's part of the crowd's say"
    note_on_worth = ""  # for a report that scores the crowd without each agent
    takes_any_task = False  # or else only yes or no
    keeps_directions = False  # whether a verdict follows a monotonic column, if the first opinions do
    meets_directly = False  # if so, its nodes need a port that the others can reach
    confidence_cuts: tuple[float, float, float] | None = None  # None to have them calibrated

    @abstractmethod
    def count(self, crowd: Crowd, transcript: Transcript) -> Count:
        """Weigh what was said."""

    async def talk(self, crowd: Crowd, context: RoundContext, link: Link) -> Transcript:
        """Take the roster through one batch of rows."""
        return await link.truth(context)

    def hold_meetings(self, crowd: Crowd, first: Transcript) -> Transcript:
        """Add the direct meetings, if any, to the first opinions of agents that are all in this process."""
        return first

    def replay(self, crowd: Crowd, context: RoundContext, said: Floats) -> Transcript:
        """Return the round in which the roster's networks gave these opinions (stages, agents, rows)."""
        return transcript_of(context, said)

    def excluded(self, crowd: Crowd, without: Iterable[str] = ()) -> dict[str, str]:
        """Return the agents that are not asked at all, and why."""
        return {name: "left out on request" for choice in without for name in crowd.meant_by(choice)}

    def first_trust(self, crowd: Crowd, opinions: Floats, labels: Values, weights: Floats) -> Trust:
        """Return a new crowd's trust, from out-of-fold opinions (stages, agents, rows)."""
        firsts = zip(crowd.agents, crowd.target.by_voice(opinions[: crowd.target.outputs]), strict=True)
        return Trust(
            {agent.name: first_record(first, labels, weights, crowd.target) for agent, first in firsts}
        )

    def revised_trust(self, crowd: Crowd, earlier: Crowd, outcomes: OutcomeLog) -> Trust:
        """Return the trust once outcomes have come in, or the agents are no longer those of the `earlier` crowd.

        Raise an ImplausibleOutcomesError to keep new outcomes waiting until more are reported.
        """
        return crowd.trust

    def party_trust(self, trusts: Sequence[float]) -> float:
        """Return a party's trust from that of its agents."""
        return sum(trusts)

    def first_opinion(self, crowd: Crowd, agent: str, log_odds: float) -> float:
        """Return an agent's first opinion as an explanation shows it, from its place on the verdict's line."""
        return crowd.target.scale.opinion(log_odds)

    def changes(self, crowd: Crowd, transcript: Transcript, line: Line) -> Iterator[list[Change]]:
        """Yield, for each row, how the agents' opinions changed along the verdict's line."""
        return ([] for _ in range(transcript.rows))

    def check(self, settings: Settings) -> None:
        if settings != Settings(settings.rules, settings.seed, settings.epochs, settings.plan):
            raise InputError(
                'A vote, steps, a limit on meetings and confidence weights need the rules to be "paper".'
            )
