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
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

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
    simulated: Count = 0
    agents: Count = 0

    @property
    def size(self) -> int:
        return sum(self.groups)

    @property
    def people(self) -> int:
        return self.size - self.simulated - self.agents


class Rounds(SettingsSection):
    training: Count = world.TRAINING_ROUNDS
    interaction: Count = Field(default=world.INTERACTION_ROUNDS, ge=1)


class Timers(SettingsSection):
    lobby: Seconds = 600
    briefing: Seconds = 20
    first: Seconds = 10
    bots: Seconds = 15
    revise: Seconds = 10
    feedback: Seconds = 5
    wait_for_absent: bool = False


class Bots(SettingsSection):
    treatments: tuple[Literal[Strategy, "none"], ...] = Field(default=("vae", "random"), min_length=1)
    count: Size = 1
    extra_seats: bool = False
    gamma: float = Field(default=GAMMA, ge=-10, le=10)
    sources: Size | None = None
    blind: bool = False


class Recruiting(SettingsSection):
    teams: Count = 30
    start: Literal["when_full", "by_hand"] = "when_full"
    prolific: bool = False
    passphrase: Code | None = None
    fill_with_simulated: bool = False


class Scoring(SettingsSection):
    missed: float = Field(default=brier.WORST, ge=0.25, le=1)  # under 0.25, silence beats an honest 50%
    least_answered: float = Field(default=0.5, ge=0, le=1)


class Payments(SettingsSection):
    show: bool = False
    currency: str = Field(default="GBP", min_length=1, max_length=10)
    base: Money = Decimal(8)
    bonuses: tuple[Money, ...] = (Decimal(10), Decimal(5))
    waiting: Money = Decimal("1.50")
    inactive: Money = Decimal(0)


class Question(SettingsSection):
    text: Text
    outcome: bool | None = None
    training: bool = False


class StudySettings(SettingsSection):
    title: Text = "Forecast together"
    consent: Text | None = None
    instructions: Text | None = None
    seed: int | None = Field(default=None, ge=0, strict=True)
    share_report: bool = False
    team: TeamSettings = TeamSettings()
    rounds: Rounds = Rounds()
    timers: Timers = Timers()
    bots: Bots = Bots()
    recruiting: Recruiting = Recruiting()
    scoring: Scoring = Scoring()
    payments: Payments = Payments()
    codes: dict[Ending, Code] = {}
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
