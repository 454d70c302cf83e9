"""A learner whose opinions a test gives."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class ScriptedLearner:
    agents: list
    learn: Callable
    sees_labels: bool = True
