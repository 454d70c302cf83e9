"""What a researcher can tell a running study to do."""

from dataclasses import dataclass
from typing import Literal

from wocbots.games.rules.game import Status

GameAction = Literal["pause", "resume", "end"]
Action = Literal["start", "start_and_release", GameAction]
STATUS_AFTER: dict[GameAction, Status] = {"pause": "paused", "resume": "running", "end": "stopped"}


@dataclass(frozen=True)
class Command:
    action: Action
    game: int = 0  # the game's number, which a start does not need


@dataclass(frozen=True)
class Reply:
    done: bool
    text: str
