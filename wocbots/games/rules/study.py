"""A study: its settings, everyone who consented, their games, and the outcomes entered so far."""

from dataclasses import dataclass, field

from wocbots.errors import InputError
from wocbots.games.records import SeatKind
from wocbots.games.rules.game import Game
from wocbots.games.rules.settings import Ending, StudySettings

GUEST = "guest."  # begins the id of a player who has none from Prolific


@dataclass(frozen=True)
class Player:
    id: str  # Prolific's participant id, or else one of ours
    token_hash: str
    joined: float
    kind: SeatKind = "person"
    name: str = ""
    study_id: str = ""
    session_id: str = ""
    released: Ending | None = None  # why the lobby let this player go without a game
    took_seat_of: str | None = None  # the id of another player, whose link this guest opened

    @property
    def is_guest(self) -> bool:
        return self.id.startswith(GUEST)

    @property
    def label(self) -> str:
        """Return what the researcher's pages call this player."""
        return self.name or self.id


@dataclass
class Study:
    settings: StudySettings
    codes: dict[Ending, str]
    teams: int  # recruiting stops when this many games have begun
    players: dict[str, Player] = field(default_factory=dict)
    games: dict[int, Game] = field(default_factory=dict)
    entered: dict[int, bool] = field(default_factory=dict)  # by question, from 1

    def __post_init__(self) -> None:
        self.teams = max(self.teams, len(self.games))  # teams that have begun can't be taken back

    @property
    def is_recruiting(self) -> bool:
        return len(self.games) < self.teams

    @property
    def waiting(self) -> list[Player]:
        """Return the players in the lobby, connected or not, in the order in which they came."""
        seated = {seat.player for game in self.games.values() for seat in game.players}
        unseated = (player for player in self.players.values() if player.id not in seated)
        return [player for player in unseated if not (player.released or player.took_seat_of)]

    def require_question(self, number: int) -> None:
        if not (count := len(self.settings.questions)):
            raise InputError("This study plays the weather game, which draws its own outcomes.")
        if not 1 <= number <= count:
            raise InputError(f"There is no question {number}. Choose from 1 to {count}.")
