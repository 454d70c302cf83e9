"""The order of a game: each round's stages, and how long each may last."""

import math
from dataclasses import dataclass
from typing import Literal

from wocbots.games.records import Phase
from wocbots.games.rules.settings import StudySettings

Stage = Literal["briefing", "first", "collecting", "revise", "feedback"]
"""Players answer in `first` and `revise`. Bots answer in `collecting`, once first forecasts have closed."""


@dataclass(frozen=True)
class Step:
    round: int
    phase: Phase
    stage: Stage
    seconds: float


def schedule(settings: StudySettings) -> list[Step]:
    timers, steps = settings.timers, []
    for number in range(1, settings.all_rounds + 1):
        phase: Phase = "training" if number <= settings.training_rounds else "interaction"
        if number in (1, settings.training_rounds + 1):
            steps.append(Step(number, phase, "briefing", timers.briefing))
        steps.append(Step(number, phase, "first", timers.first))
        if phase == "interaction":
            steps.append(Step(number, phase, "collecting", timers.bots))
            steps.append(Step(number, phase, "revise", timers.revise))
        steps.append(Step(number, phase, "feedback", timers.feedback))
    return steps


def longest_minutes(settings: StudySettings) -> int:
    """Return how long a game lasts if every timer runs out and the bots answer at once."""
    return math.ceil(sum(step.seconds for step in schedule(settings) if step.stage != "collecting") / 60)
