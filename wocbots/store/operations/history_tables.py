"""Stored rounds, replayed into plain tables that a person can query.

The schema's comments describe the tables, and `.schema` in `sqlite3` shows them too. What is missing is NULL.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from sqlite3 import Connection

from wocbots.crowd.explain.explanation import Explanation, explain_rows
from wocbots.crowd.explain.reasons import reasons_of
from wocbots.crowd.transcript import RoundContext
from wocbots.store.crowd.decisions import StoredRound
from wocbots.store.sqlite.format import Format

_SCHEMA = """
CREATE TABLE verdicts (
    -- `verdict` numbers this export's rows from the oldest, and `decision` is the lasting number. `held_at` is in UTC.
    -- `trust_version` is the release, and `asked_by` is the caller. `base` plus the agents' shares gives the verdict.
    verdict INTEGER PRIMARY KEY, id TEXT, round INTEGER, held_at TEXT, walk INTEGER, rules TEXT,
    trust_version INTEGER, prediction TEXT, probability REAL, confidence TEXT, base REAL, outcome TEXT,
    decision INTEGER, asked_by TEXT, threshold REAL, as_of TEXT
);
CREATE INDEX verdicts_by_id ON verdicts (id);
CREATE TABLE agents (
    -- A row for each version of an agent's model. `columns` is a JSON list.
    agent TEXT, version TEXT, party TEXT, columns TEXT, PRIMARY KEY (agent, version)
);
CREATE TABLE opinions (
    -- A row for each verdict and agent. `absent` is the reason why the agent gave no opinion.
    -- A share is in log-odds, in votes under paper rules, in the label's unit, or the natural log of a factor.
    verdict INTEGER REFERENCES verdicts, agent TEXT, version TEXT,
    first_opinion REAL, last_opinion REAL, share REAL, absent TEXT, PRIMARY KEY (verdict, agent)
);
CREATE TABLE changes (
    -- A row for each second thought, whose `pass` is 1 or 2. Under paper rules, a row for each side of a meeting,
    -- with its `step` and `partner`.
    verdict INTEGER REFERENCES verdicts, number INTEGER, agent TEXT, pass INTEGER, step INTEGER, partner TEXT,
    opinion_before REAL, opinion_after REAL, changed_sides INTEGER, reason TEXT, PRIMARY KEY (verdict, number)
);
CREATE TABLE reasons (
    -- The reasons that a verdict was given with. Number 1 is the strongest.
    verdict INTEGER REFERENCES verdicts, number INTEGER, reason TEXT, PRIMARY KEY (verdict, number)
);
CREATE TABLE classes (
    -- A row for each class of a multiclass verdict. Rank 1 is the prediction.
    verdict INTEGER REFERENCES verdicts, rank INTEGER, class TEXT, probability REAL, PRIMARY KEY (verdict, rank)
);
CREATE TABLE numbers (
    -- A row for each verdict that is a number, with the ends of its 90% interval.
    verdict INTEGER PRIMARY KEY REFERENCES verdicts, value REAL, lower REAL, upper REAL, exposure REAL
);
CREATE TABLE moves (
    -- Step 0 is the placement. Under the default rules, the walk is the one that was taken at training.
    walk INTEGER, agent TEXT, step INTEGER, x INTEGER, y INTEGER, floor INTEGER, room TEXT,
    PRIMARY KEY (walk, agent, step)
);
CREATE TABLE meetings (
    -- Under the default rules, these settled who hears whom, and moved no opinion.
    walk INTEGER, step INTEGER, caller TEXT, guest TEXT, declined INTEGER, PRIMARY KEY (walk, step, caller)
)
"""

HISTORY_FILE = Format("history file", "wocbots history", int.from_bytes(b"WoCh"), _SCHEMA)


class HistoryTables:
    """The writer of a new history file. Blank text is written as NULL. The caller commits."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._walks: dict[object, int] = {}

    def add(self, stored: StoredRound, first: int, outcomes: Mapping[int, float]) -> None:
        """Replay the rows of a round, as the verdicts numbered from `first`."""
        self._add_agents(stored)
        walk, labels = self._walk_number(stored.transcript.context), stored.crowd.labels
        happened = {each: labels.spelled(label) for each, label in outcomes.items()}
        stories = explain_rows(
            stored.crowd, stored.transcript, stored.ids, stored.origin.threshold, stored.table
        )
        for verdict, story in enumerate(stories, start=first):
            decision = int(stored.decisions[verdict - first])
            setting = story.id, stored.number, stored.held_at, walk, story.rules, story.trust_version
            answer = story.prediction, story.probability, story.confidence, story.base
            asked = decision, stored.origin.caller, story.threshold, stored.as_of(verdict - first)
            self._insert("verdicts", [(verdict, *setting, *answer, happened.get(decision), *asked)])
            self._add_story(verdict, story)
            given = enumerate(reasons_of(stored.reasons, verdict - first), start=1)
            self._insert("reasons", ((verdict, *each) for each in given))

    def _add_agents(self, stored: StoredRound) -> None:
        rows = (
            (agent.name, agent.version, agent.party or None, json.dumps(agent.columns, ensure_ascii=False))
            for agent in stored.crowd.agents
        )
        self._connection.executemany("INSERT OR IGNORE INTO agents VALUES (?, ?, ?, ?)", rows)

    def _add_story(self, verdict: int, story: Explanation) -> None:
        ranked = sorted(story.probabilities.items(), key=lambda each: -each[1])
        self._insert("classes", ((verdict, rank, *each) for rank, each in enumerate(ranked, start=1)))
        if story.value is not None:
            self._insert("numbers", [(verdict, story.value, story.lower, story.upper, story.exposure)])
        opinions = (
            (verdict, each.name, each.version, each.first_opinion, each.last_opinion, each.share, each.absent)
            for each in story.agents
        )
        self._insert("opinions", opinions)
        changes = []
        for number, each in enumerate(story.changes, start=1):
            when = number, each.agent, each.stage, each.step, each.partner
            changes.append((verdict, *when, each.before, each.after, each.changed_sides, each.reason))
        self._insert("changes", changes)

    def _walk_number(self, context: RoundContext) -> int:
        """Return a walk's number. It is written once, however many verdicts rest on it."""
        walk = context.walk
        key = walk.plan, tuple(walk.paths.items()), walk.meetings, context.declined
        if key not in self._walks:
            self._walks[key] = len(self._walks) + 1
            self._add_walk(self._walks[key], context)
        return self._walks[key]

    def _add_walk(self, number: int, context: RoundContext) -> None:
        walk = context.walk
        moves = (
            (number, agent, step, *cell, walk.plan.room_of[cell].name)
            for agent, path in walk.paths.items()
            for step, cell in enumerate(path)
        )
        self._insert("moves", moves)
        meetings = (
            (number, each.step, each.caller, each.guest, place in context.declined)
            for place, each in enumerate(walk.meetings)
        )
        self._insert("meetings", meetings)

    def _insert(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        if cells := [[None if cell == "" else cell for cell in row] for row in rows]:
            self._connection.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(cells[0]))})", cells
            )
