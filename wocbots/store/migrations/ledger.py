"""Entering what a crowd of format 5 has spent into the ledger of each person's total.

Format 5 kept each party's costs, but not whose rows they were about. So each stored training's cost is charged to all
the rows that it learned from. What is left was spent by trainings that failed or were repeated. Those have no date and
no rows, so it is charged today, to all the rows of every stored training.
"""

import json
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from io import BytesIO
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from wocbots.data.arrays import Bools, Ints
from wocbots.data.ids.digests import digests, persons_by_group
from wocbots.data.spelling import fold
from wocbots.privacy.bits import code_lengths
from wocbots.privacy.budget import rho_of

_ROUNDING = 1e-9
_STATEMENTS = (
    "DROP TABLE label_answers",
    """CREATE TABLE cohorts (
    key TEXT PRIMARY KEY, arrays BLOB, is_last_pass INTEGER, left_out INTEGER, group_column TEXT, epsilon REAL
)""",
    """CREATE TABLE label_answers (
    key TEXT PRIMARY KEY, time REAL, party TEXT, cohort TEXT, rho REAL, answers BLOB, step INTEGER, bits INTEGER,
    question TEXT, seal TEXT, agent TEXT, columns TEXT, stage INTEGER, asked BLOB, corrects TEXT
)""",
)


class _Training(NamedTuple):
    key: str
    time: float
    party: str
    rho: float
    group_column: str
    ids: Ints
    persons: Ints
    learned: Bools
    sameness: bytes  # trainings with the same were given the same answers


def enter_past_spending(connection: Connection) -> None:
    """Replace `label_answers`. Call it while the crowds are still those of format 5."""
    answers = connection.execute("SELECT party, rho, answers FROM label_answers").fetchall()
    parties = {party for party, *_ in answers}
    trainings = list(_trainings(connection, parties))
    paid = {each.sameness: each.key for each in reversed(trainings)}.values()
    trainings = [each if each.key in paid else each._replace(rho=0.0) for each in trainings]
    for statement in _STATEMENTS:
        connection.execute(statement)
    for each in trainings:
        _enter(connection, each, b"")
    ids = _most_rows_of_each(trainings)
    for party in sorted(parties):
        own = [(rho, packed) for name, rho, packed in answers if name == party]
        rest = sum(rho for rho, _ in own) - sum(each.rho for each in trainings if each.party == party)
        rest = rest if rest > _ROUNDING else 0.0
        rows = "", ids, ids, np.ones(len(ids), bool)
        failed = _Training(f"before format 6: {party}", time.time(), party, rest, *rows, b"")
        _enter(connection, failed, b"".join(packed for _, packed in own))


def _trainings(connection: Connection, parties: set[str]) -> Iterator[_Training]:
    hearings = (json.loads(text) for (text,) in connection.execute("SELECT hearing FROM hearings"))
    seen = {each["version"] for each in hearings if not each["labels_hidden"]}
    query = "SELECT crowds.crowd, min(saved_at) FROM crowds JOIN trusts ON trusts.crowd = id GROUP BY id ORDER BY id"
    in_house = set(seen)
    for text, saved_at in connection.execute(query).fetchall():
        crowd = json.loads(text)
        hidden = {
            (each["party"], each["version"])
            for each in crowd["agents"]
            if each["party"] in parties and each["version"] not in in_house
        }
        new = sorted(each for each in hidden if each[1] not in seen)
        seen |= {version for _, version in new}
        stored = connection.execute(
            "SELECT ids, arrays FROM training_rows WHERE training = ?", [crowd["training"]]
        ).fetchone()
        if not (new and stored and crowd["epsilon"]):
            continue
        arrays = np.load(BytesIO(stored[1]), allow_pickle=False)
        ids = digests(each or f"{crowd['training']} {row}" for row, each in enumerate(json.loads(stored[0])))
        persons, learned = persons_by_group(ids, arrays.get("groups")), arrays["rehearsal"] >= 0
        rho = rho_of(crowd["epsilon"]) / len({party for party, _ in hidden})
        saved = datetime.fromisoformat(saved_at)
        labelled = np.sort((ids ^ arrays["labels"])[learned]).tobytes()
        for party, version in new:
            at, sameness = saved.replace(tzinfo=UTC).timestamp(), f"{party} {rho} ".encode() + labelled
            rows = fold(crowd["group_column"]), ids, persons, learned
            yield _Training(f"{version}: {party}", at, party, rho, *rows, sameness)


def _most_rows_of_each(trainings: list[_Training]) -> Ints:
    """Return each id as often as any training had it. With no training stored, one unknown person stands for all."""
    most: Counter[int] = Counter()
    for each in trainings:
        most |= Counter(each.ids.tolist())
    return np.array(list(most.elements()) or [0], "<i8")


def _enter(connection: Connection, training: _Training, answers: bytes) -> None:
    zeros = np.zeros(len(training.ids), "<i8")
    arrays = {"rows": zeros, "weights": training.learned.astype(np.int8), "labels": zeros != 0}
    np.savez(packed := BytesIO(), ids=training.ids, persons=training.persons, **arrays)
    cohort = training.key, packed.getvalue(), training.group_column
    connection.execute("INSERT INTO cohorts VALUES (?, ?, 0, 0, ?, 0)", cohort)
    bits = int(code_lengths(np.frombuffer(answers, "<i8")).sum())
    row = training.key, training.time, training.party, training.key, training.rho, answers, bits
    connection.execute(
        "INSERT INTO label_answers VALUES (?, ?, ?, ?, ?, ?, 1, ?, '', '', '', '[]', 0, X'', '')", row
    )
