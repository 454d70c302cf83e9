"""A study's settings, as a TOML file gives them. The defaults are the paper's game."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from wocbots.errors import InputError, did_you_mean
from wocbots.games import brier, world
from wocbots.games.bots.strategies import GAMMA, USE_A_VAE, Strategy

Ending = Literal["completed", "inactive", "stopped", "no_team", "full", "no_consent"]
Count = Annotated[int, Field(ge=0, le=1000, strict=True)]
Size = Annotated[int, Field(ge=1, le=100, strict=True)]
Seconds = Annotated[float, Field(gt=0, le=30 * 24 * 3600)]
Money = Annotated[Decimal, Field(ge=0, le=1_000_000, decimal_places=2)]
Text = Annotated[str, Field(min_length=1, max_length=20_000)]
Code = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")]

FEWEST_TRAINING_ROUNDS = 5  # for a VAE, which can't place a player from fewer than three answers


class SettingsSection(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(f'there is no setting "{name}". {did_you_mean(name, cls.model_fields)}')
        return given


class TeamSettings(SettingsSection):
    groups: tuple[Size, ...] = Field(
        default=world.GROUP_SIZES, min_length=1, max_length=len(world.INDICATORS)
    )
    """How many players see each indicator. The sum is the team's size."""
    simulated: Count = 0
    """How many seats go to simulated players."""
    agents: Count = 0
    """How many seats go to agents, which learn their indicator from the outcomes."""

    @property
    def size(self) -> int:
        return sum(self.groups)

    @property
    def people(self) -> int:
        return self.size - self.simulated - self.agents


class Rounds(SettingsSection):
    training: Count = world.TRAINING_ROUNDS
    """How many rounds each player plays alone."""
    interaction: Count = Field(default=world.INTERACTION_ROUNDS, ge=1)
    """How many rounds the team then plays together."""


class Timers(SettingsSection):
    lobby: Seconds = 600
    """The longest that a player waits for a team."""
    briefing: Seconds = 20
    """How long the notice before each phase is shown."""
    first: Seconds = 10
    """The time for a first forecast."""
    bots: Seconds = 15
    """How long a team waits for its bot."""
    revise: Seconds = 10
    """The time for a final forecast."""
    feedback: Seconds = 5
    """How long the outcome is shown."""
    wait_for_absent: bool = False
    """Wait for players who are not connected too. With long timers, a team need not be online together."""


class Bots(SettingsSection):
    treatments: tuple[Literal[Strategy, "none"], ...] = Field(default=("vae", "random"), min_length=1)
    """The kinds of bot that teams are assigned at random: any of vae, random, sources and none."""
    count: Size = 1
    """How many bots a team has, if it has any."""
    extra_seats: bool = False
    """Give bots places of their own. Otherwise each is displayed in place of a player."""
    gamma: float = Field(default=GAMMA, ge=-10, le=10)
    """How far the VAE bot favours small groups. At 0 it weighs the groups equally, and at -1 the players."""
    sources: Size | None = None
    """How many groups the VAE looks for. By default it is the team's number of groups, or 3 with your own questions."""
    blind: bool = False
    """Hide names, and who is a program, during play."""


class Recruiting(SettingsSection):
    teams: Count = 30
    """The lobby closes when this many teams have begun."""
    start: Literal["when_full", "by_hand"] = "when_full"
    """Start each game as soon as its team is full, or leave that to the researcher with `by_hand`."""
    prolific: bool = False
    """Refuse a link that has no Prolific id."""
    passphrase: Code | None = None
    """A word that every player's link must carry."""
    fill_with_simulated: bool = False
    """When the lobby's time runs out, start with simulated players in the empty seats."""


class Scoring(SettingsSection):
    missed: float = Field(default=brier.WORST, ge=0.25, le=1)
    """The score of a round with no forecast. It is at least 0.25, or silence would beat an honest 50%."""
    least_answered: float = Field(default=0.5, ge=0, le=1)
    """A player who answers in a smaller share of the rounds is inactive."""


class Payments(SettingsSection):
    show: bool = False
    """Tell players what they are paid."""
    currency: str = Field(default="GBP", min_length=1, max_length=10)
    """The currency of these amounts."""
    base: Money = Decimal(8)
    """The fee for playing."""
    bonuses: tuple[Money, ...] = (Decimal(10), Decimal(5))
    """The bonuses, from first place down."""
    waiting: Money = Decimal("1.50")
    """The pay for waiting and getting no team."""
    inactive: Money = Decimal(0)
    """The pay of an inactive player."""


class Question(SettingsSection):
    text: Text
    """A question of your own. Write each in a `[[questions]]` table; they replace the weather and `[rounds]`."""
    outcome: bool | None = None
    """Whether it came true, if you know that already."""
    training: bool = False
    """Players answer it alone. Such questions come first, and a VAE needs at least five."""


class StudySettings(SettingsSection):
    """A study's settings are a TOML file, and `wocbots game check` checks them.

    Every setting is optional, and an unknown one is an error. Times are in seconds. The defaults are the paper's game.
    """

    title: Text = "Forecast together"
    """The title that players see."""
    consent: Text | None = None
    """Plain text that replaces the built-in consent form."""
    instructions: Text | None = None
    """Plain text that replaces the opening paragraph of the instructions."""
    seed: int | None = Field(default=None, ge=0, strict=True)
    """Fixes the treatments, the seats and the weather. By default they are random."""
    share_report: bool = False
    """Link the closing page to the team's report. That report names the players, so Prolific ids are refused."""
    team: TeamSettings = TeamSettings()
    rounds: Rounds = Rounds()
    timers: Timers = Timers()
    bots: Bots = Bots()
    recruiting: Recruiting = Recruiting()
    scoring: Scoring = Scoring()
    payments: Payments = Payments()
    codes: dict[Ending, Code] = {}
    """A completion code for each ending, as in `completed = 'C0DE'`. An ending that has none gets a random code."""
    questions: tuple[Question, ...] = Field(default=(), max_length=1000)

    @property
    def training_rounds(self) -> int:
        return sum(each.training for each in self.questions) if self.questions else self.rounds.training

    @property
    def all_rounds(self) -> int:
        return len(self.questions) or self.rounds.training + self.rounds.interaction

    @property
    def sources(self) -> int:
        """Return how many clusters the VAE looks for."""
        return self.bots.sources or len(world.INDICATORS if self.questions else self.team.groups)

    @property
    def has_bots(self) -> bool:
        return set(self.bots.treatments) != {"none"}

    @model_validator(mode="after")
    def _check(self) -> Self:
        for fault in chain(self._faults(), self._faults_of_questions() if self.questions else ()):
            raise ValueError(fault)
        return self

    def _faults(self) -> Iterator[str]:
        if self.team.people < 0:
            yield f"[team] has more simulated players and agents than its {self.team.size} seats."
        if self.bots.count > self.team.size and not self.bots.extra_seats:
            yield "there are more bots than players' places. Lower bots.count, or set bots.extra_seats = true."
        if self.training_rounds < FEWEST_TRAINING_ROUNDS and set(USE_A_VAE) & set(self.bots.treatments):
            fix = 'Add some, or set treatments = ["none"] under [bots].'
            yield f"a VAE needs at least {FEWEST_TRAINING_ROUNDS} training rounds. {fix}"
        if len(set(self.codes.values())) < len(self.codes):
            yield "each ending in [codes] needs its own code."
        if self.share_report and self.recruiting.prolific:
            yield "share_report would show players each other's Prolific ids. Turn it off."

    def _faults_of_questions(self) -> Iterator[str]:
        training = [question.training for question in self.questions]
        if self.rounds != Rounds():
            yield "[[questions]] set the rounds. Remove [rounds]."
        if training != sorted(training, reverse=True):
            yield "training questions must come before the others."
        if all(training):
            yield "every question is for training. Add one for the team."
        if self.team.people < self.team.size or self.recruiting.fill_with_simulated:
            yield "simulated players and agents know only the weather, so [[questions]] need people in every seat."


def parse_settings(values: dict[str, Any], source: str) -> StudySettings:
    try:
        return StudySettings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"][:2])
        reason = str(first["ctx"]["error"]) if first["type"] == "value_error" else f"{first['msg']}."
        raise InputError(f"In {source}{f', at {place}' if place else ''}: {reason}") from error
