"""A study's file: its settings, players, games, answers and outcomes. Each change is one transaction.

- `study` holds the settings as JSON, the completion codes and the number of teams.
- `players` holds everyone who consented, with a hash of their token. A new link moves that hash to `retired_tokens`.
- `games` holds each game's treatment, seats and weather, as JSON with the keys in NAMES.
- `progress` holds the stage that each game has reached, and `answers` each forecast with the time when it came.
- `withdrawals` holds the bots that gave up their seats, and `outcomes` those of the study's own questions.
- `commands` holds a `game start`, `pause`, `resume` or `end` on its way to the service, and then the reply.
"""

import json
import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Literal, get_args

from sqlite_utils import Database

from wocbots.errors import InputError, StateError
from wocbots.games.rules.game import Game, Slot, Status, Withdrawal
from wocbots.games.rules.plan import GamePlan, Seat, Weather
from wocbots.games.rules.settings import Ending, StudySettings
from wocbots.games.rules.steering import Command, Reply
from wocbots.games.rules.study import Player, Study
from wocbots.store.codec import stored_converter
from wocbots.store.sqlite.format import Format
from wocbots.store.sqlite.locks import locked
from wocbots.store.sqlite.sql import explained

RETIRED_TOKENS = "CREATE TABLE retired_tokens (token_hash TEXT PRIMARY KEY)"
COMMANDS = """CREATE TABLE commands (
    id INTEGER PRIMARY KEY AUTOINCREMENT, action TEXT NOT NULL, game INTEGER NOT NULL, done INTEGER, reply TEXT
)"""
SCHEMA = f"""
CREATE TABLE study (id INTEGER PRIMARY KEY, settings TEXT NOT NULL, codes TEXT NOT NULL, teams INTEGER NOT NULL);
CREATE TABLE players (
    id TEXT PRIMARY KEY, token_hash TEXT NOT NULL UNIQUE, joined REAL NOT NULL, kind TEXT NOT NULL,
    name TEXT NOT NULL, study_id TEXT NOT NULL, session_id TEXT NOT NULL, released TEXT, took_seat_of TEXT
);
CREATE TABLE games (number INTEGER PRIMARY KEY, began REAL NOT NULL, report_key TEXT NOT NULL, lineup TEXT NOT NULL);
CREATE TABLE progress (game INTEGER PRIMARY KEY REFERENCES games, position INTEGER NOT NULL, status TEXT NOT NULL);
CREATE TABLE answers (
    game INTEGER REFERENCES games, round INTEGER, stage TEXT, seat INTEGER,
    forecast REAL NOT NULL CHECK (forecast BETWEEN 0 AND 1), received REAL NOT NULL,
    PRIMARY KEY (game, round, stage, seat)
) WITHOUT ROWID;
CREATE TABLE withdrawals (
    game INTEGER REFERENCES games, seat INTEGER, round INTEGER NOT NULL, reason TEXT NOT NULL,
    PRIMARY KEY (game, seat)
);
CREATE TABLE outcomes (question INTEGER PRIMARY KEY, outcome INTEGER);
{RETIRED_TOKENS};
{COMMANDS}
"""


def _to_format_2(connection: sqlite3.Connection) -> None:
    for statement in ("ALTER TABLE players ADD COLUMN took_seat_of TEXT", RETIRED_TOKENS, COMMANDS):
        connection.execute(statement)


STUDY_FILE = Format("study file", "wocbots serve game", int.from_bytes(b"WoCG"), SCHEMA, (_to_format_2,))
NAMES: dict[type, str] = {
    Player: "id token_hash joined kind name study_id session_id released took_seat_of",
    GamePlan: "treatment seats weather",
    Seat: "number kind place seed indicator player",
    Weather: "readings z_scores rained",
}
_stored = stored_converter(NAMES)


class GameStore:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self._database = Database(connection, execute_plugins=False)
        self._path = path

    def study(self) -> Study:
        """Read the whole study as of one moment, even while a service writes."""
        with self._transaction("DEFERRED"):
            row = self._database.table("study").get(1)
            settings, codes = StudySettings.model_validate_json(row["settings"]), json.loads(row["codes"])
            rows = self._database.table("players").rows_where(order_by="joined")
            players = {player["id"]: _stored.structure(player, Player) for player in rows}
            return Study(settings, codes, row["teams"], players, self._games(settings), self.outcomes())

    def outcomes(self) -> dict[int, bool]:
        rows = self._database.execute("SELECT question, outcome FROM outcomes WHERE outcome IS NOT NULL")
        return {question: bool(outcome) for question, outcome in rows}

    def set_up(self, settings: StudySettings) -> None:
        """Store the settings in place of any earlier ones. An ending without a completion code gets a random one."""
        codes = {ending: secrets.token_hex(4).upper() for ending in get_args(Ending)} | settings.codes
        row = {"id": 1, "settings": settings.model_dump_json(), "codes": json.dumps(codes)}
        outcomes = [(number, each.outcome) for number, each in enumerate(settings.questions, start=1)]
        with self._transaction():
            self._database.table("study").insert(row | {"teams": settings.recruiting.teams}, replace=True)
            self._database.execute("DELETE FROM outcomes")
            self._connection.executemany("INSERT INTO outcomes VALUES (?, ?)", outcomes)

    def set_teams(self, teams: int) -> None:
        self._write("UPDATE study SET teams = ?", (teams,))

    def save_player(self, player: Player) -> None:
        with self._transaction():
            self._database.table("players").insert(_stored.unstructure(player), replace=True)

    def retire_token(self, token_hash: str, its_player: Player) -> None:
        """Record that a token no longer works, and save its player's new state in the same transaction."""
        with self._transaction():
            self._database.execute("INSERT INTO retired_tokens VALUES (?)", (token_hash,))
            self.save_player(its_player)

    def retired_tokens(self) -> set[str]:
        return {token_hash for (token_hash,) in self._database.execute("SELECT * FROM retired_tokens")}

    def add_game(self, game: Game) -> None:
        row = (game.number, game.began, game.report_key, json.dumps(_stored.unstructure(game.plan)))
        with self._transaction():
            self._database.execute("INSERT INTO games VALUES (?, ?, ?, ?)", row)
            self.move(game, game.position, game.status)

    def move(self, game: Game, position: int, status: Status) -> None:
        self._write("REPLACE INTO progress VALUES (?, ?, ?)", (game.number, position, status))

    def add_answers(self, game: Game, answers: Mapping[Slot, float], received: float) -> None:
        rows = [(game.number, slot.round, slot.stage, slot.seat, answers[slot], received) for slot in answers]
        self._write("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)", *rows)

    def add_withdrawal(self, game: Game, bot: Seat, withdrawal: Withdrawal) -> None:
        row = (game.number, bot.number, withdrawal.round, withdrawal.reason)
        self._write("INSERT INTO withdrawals VALUES (?, ?, ?, ?)", row)

    def enter_outcomes(self, outcomes: Mapping[int, bool | None]) -> None:
        """Store outcomes by question number. None takes an outcome back."""
        self._write("REPLACE INTO outcomes VALUES (?, ?)", *outcomes.items())

    def leave_command(self, command: Command) -> int:
        """Store a command for the running service to find, and return the command's id."""
        with self._transaction():
            query = "INSERT INTO commands (action, game) VALUES (?, ?)"
            return self._database.execute(query, (command.action, command.game)).lastrowid or 0

    def open_commands(self) -> dict[int, Command]:
        rows = self._database.execute("SELECT id, action, game FROM commands WHERE done IS NULL ORDER BY id")
        return {id: Command(action, game) for id, action, game in rows}

    def add_reply(self, command_id: int, reply: Reply) -> None:
        self._write(
            "UPDATE commands SET done = ?, reply = ? WHERE id = ?", (reply.done, reply.text, command_id)
        )

    def reply_to(self, command_id: int) -> Reply | None:
        query = "SELECT done, reply FROM commands WHERE id = ? AND done IS NOT NULL"
        rows = self._database.execute(query, (command_id,)).fetchall()
        return next((Reply(bool(done), text) for done, text in rows), None)

    def drop_commands(self, *command_ids: int) -> None:
        self._write("DELETE FROM commands WHERE id = ?", *((id,) for id in command_ids))

    def _games(self, settings: StudySettings) -> dict[int, Game]:
        games = {}
        query = "SELECT games.*, position, status FROM games JOIN progress ON game = number ORDER BY number"
        for number, began, key, text, position, status in self._database.execute(query):
            plan = _stored.structure(json.loads(text), GamePlan)
            games[number] = Game(number, settings, plan, began, key, position=position, status=status)
        query = "SELECT game, seat, round, stage, forecast FROM answers"
        for game, *slot, forecast in self._database.execute(query):
            games[game].answers[Slot(*slot)] = forecast
        for game, seat, *withdrawal in self._database.execute("SELECT * FROM withdrawals"):
            games[game].withdrawals[seat] = Withdrawal(*withdrawal)
        return games

    def _write(self, statement: str, *rows: tuple[object, ...]) -> None:
        with self._transaction():
            self._connection.executemany(statement, rows)

    @contextmanager
    def _transaction(self, kind: Literal["IMMEDIATE", "DEFERRED"] = "IMMEDIATE") -> Iterator[None]:
        """Open a transaction, or join the open one."""
        # A deferred transaction that reads and then writes would fail beside another writer, instead of waiting.
        if self._connection.in_transaction:
            yield
            return
        with explained(self._path), self._connection:
            self._connection.execute(f"BEGIN {kind}")
            yield


@contextmanager
def opened_study(path: Path) -> Iterator[GameStore]:
    """Open an existing study to write to it. A service may be running on it, unless the file needs migrating."""
    busy = f"An earlier wocbots is serving {path}. Stop it, and try again."
    alone = locked(path, busy) if STUDY_FILE.version_of(path) < STUDY_FILE.version else nullcontext()
    with alone, closing(STUDY_FILE.open_to_write(path)) as connection:
        yield GameStore(connection, path)


def read_study(path: Path) -> Study:
    with closing(STUDY_FILE.open(path)) as connection:
        return GameStore(connection, path).study()


def is_served(path: Path) -> bool:
    try:
        with locked(path, "A service holds it."):
            return False
    except StateError:
        return True


def is_study_file(path: Path) -> bool:
    try:
        STUDY_FILE.version_of(path)
    except InputError:
        return False
    return True


@contextmanager
def hosting_study(path: Path, settings: StudySettings | None) -> Iterator[GameStore]:
    """Lock and open a study for the service that runs it, making it if need be. None keeps the stored settings."""
    with locked(path, f"Another game service is running on {path}. Stop it, or name another file."):
        if not path.exists():
            with STUDY_FILE.creating(path) as connection:
                GameStore(connection, path).set_up(settings or StudySettings())
        with closing(STUDY_FILE.open_to_write(path)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")  # so that an export never holds up an answer
            connection.execute("PRAGMA synchronous = FULL")
            store = GameStore(connection, path)
            store.drop_commands(*store.open_commands())  # they were meant for a service that has gone
            if settings:
                _adopt(store, settings, path)
            yield store


def _adopt(store: GameStore, settings: StudySettings, path: Path) -> None:
    study = store.study()
    changed = [name for name, value in settings if value != getattr(study.settings, name)]
    if changed and (study.players or study.games):
        raise StateError(
            f"The study in {path} began with other settings ({', '.join(changed)}). "
            "Leave out --settings to go on with it, or give --store a new file."
        )
    if changed:
        store.set_up(settings)
