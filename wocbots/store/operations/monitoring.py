"""Reading decisions and outcomes in bulk, for monitoring. The caller holds the transaction.

Nothing is kept between reads, so the figures are true of what is stored now, whatever has been erased or corrected.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.outcomes import Reported
from wocbots.crowd.threshold import comparable
from wocbots.crowd.transcript import RoundContext
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.monitoring.decision_log import Decided, DecisionLog, Month
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.sql import Row

ROWS_AT_A_TIME = 20_000  # whose opinions are in memory
OUTCOMES_SCORED = 20_000  # the newest, on which agents and parties are scored
TRAININGS_SCORED = 12

# Of a lone row's opinions only the first are read: four bytes for each agent, which has one byte in `unheld`.
_ROUNDS = """SELECT occasion, substr(held_at, 1, 7), release, rows, first_decision, threshold, ids, probability,
        CASE WHEN rows = 1 THEN substr(opinions, 1, 4 * length(unheld)) ELSE opinions END, times, exposures
    FROM rounds WHERE question = :question
    AND (times IS NOT NULL OR substr(held_at, 1, 7) BETWEEN :since AND :until) ORDER BY first_decision"""


@dataclass
class _MonthSoFar:
    parts: list[Decided] = field(default_factory=list)
    numbers: list[Ints] = field(default_factory=list)
    absent: int = 0
    away: Counter[str] = field(default_factory=Counter)
    no_record: Counter[str] = field(default_factory=Counter)

    def count_absences(self, crowd: Crowd, context: RoundContext, blank: Bools) -> None:
        """Count the parties that some rows lacked. `blank` (roster, rows) is true where an agent had no opinion."""
        away = {crowd.agent(name).party or name for name in (*context.absent, *context.suspended)}
        places = defaultdict(list)
        for place, name in enumerate(context.roster):
            places[crowd.agent(name).party or name].append(place)
        self.absent += blank.shape[1] if away else int(blank.any(axis=0).sum())
        self.away.update(dict.fromkeys(away, blank.shape[1]))
        for party in places.keys() - away:
            self.no_record[party] += int(blank[places[party]].any(axis=0).sum())


def decision_log(file: CrowdFile, live: Crowd, since: str, until: str) -> DecisionLog:
    """Return the decisions of the months from `since` to `until`, which are written as "2030-01" or are empty."""
    months: dict[str, _MonthSoFar] = defaultdict(_MonthSoFar)
    passed_over, until = 0, until or "9"
    for crowd, context, rounds in _alike_rounds(file, live.question, since, until):
        decided, numbers, blank, rows_by_month = _unpacked(rounds, len(context.roster))
        for name, rows in rows_by_month.items():
            if not (since <= name <= until and rows.any()):
                continue
            if comparable(crowd, live):
                months[name].parts.append(decided.take(rows))
                months[name].numbers.append(numbers[rows])
                months[name].count_absences(crowd, context, blank.compress(rows, axis=1))
            else:
                passed_over += int(rows.sum())
    outcomes = _outcomes(file, live) if months else np.empty((3, 0))
    held = file.outcomes.count_unweighed() if months else 0
    return DecisionLog([_month(name, months[name], outcomes) for name in sorted(months)], passed_over, held)


def scored_outcomes(file: CrowdFile, live: Crowd) -> list[tuple[Crowd, Reported]]:
    """Return the newest outcomes that are not held, each with its agents' first release, which none of them shaped."""
    firsts, found = file.releases.firsts(), defaultdict(list)
    for reported in file.outcomes.newest_weighed(OUTCOMES_SCORED):
        found[firsts[file.outcomes.release_of(int(reported.numbers[0]))]].append(reported)
    crowds = map(file.releases.get, sorted(found)[-TRAININGS_SCORED:])
    return [(crowd, each) for crowd in crowds if comparable(crowd, live) for each in found[crowd.version]]


def _alike_rounds(
    file: CrowdFile, question: str, since: str, until: str
) -> Iterator[tuple[Crowd, RoundContext, list[Row]]]:
    """Yield the rounds in groups that can be unpacked as one, since a web service makes a round of every row."""
    firsts, crowd_of, context_of = file.releases.firsts(), cache(file.releases.get), cache(file.contexts.get)
    stream = file.sql.stream(_ROUNDS, question=file.questions.number_of(question), since=since, until=until)
    while True:
        groups, rows = defaultdict(list), 0
        for row in stream:
            groups[firsts[row[2]], row[0], row[1], row[3] == 1, row[9] is None, row[10] is None].append(row)
            if (rows := rows + row[3]) >= ROWS_AT_A_TIME:
                break
        if not groups:
            return
        yield from (
            (crowd_of(first), context_of(context), rounds) for (first, context, *_), rounds in groups.items()
        )


def _unpacked(rounds: Sequence[Row], agents: int) -> tuple[Decided, Ints, Bools, dict[str, Bools]]:
    """Return the decisions, their numbers, who had no opinion on each, and each month's rows that are not erased."""
    _, held_in, releases, sizes, firsts, thresholds, ids, figures, opinions, times, exposures = zip(
        *rounds, strict=True
    )
    counts = np.array(sizes)
    rows = int(counts.sum())
    numbers = np.arange(rows) + np.repeat(np.array(firsts) - (counts.cumsum() - counts), counts)
    cases, kept = _cases(ids, sizes, numbers)
    by_month = {held_in[0]: kept}
    if times[0] is not None:
        days = np.frombuffer(b"".join(times), "<f8")
        cases, months = (
            cases + days.view(np.int64),
            np.floor(days).astype("datetime64[D]").astype("datetime64[M]"),
        )
        by_month = {str(month): kept & (months == month) for month in np.unique(months[kept])}
    decided = Decided(
        np.repeat(releases, counts),
        cases,
        np.frombuffer(b"".join(figures)).reshape(rows, -1).T,
        np.repeat(thresholds, counts),
        np.ones(rows) if exposures[0] is None else np.frombuffer(b"".join(exposures), "<f8"),
        labels=np.full(rows, np.nan),
        exposures=np.ones(rows),
    )
    first_opinions = np.frombuffer(b"".join(opinions), "<f4").reshape(rows, -1)[:, :agents]
    return decided, numbers, np.isnan(first_opinions).T, by_month


def _cases(texts: Sequence[str], sizes: Sequence[int], numbers: Ints) -> tuple[Ints, Bools]:
    """Return a number for each row's id, or the row's own if it has none, and which rows are not erased."""
    lists = (text[1:-1] or ",".join(['""'] * rows) for text, rows in zip(texts, sizes, strict=True))
    digests = np.fromiter(map(hash, json.loads(f"[{','.join(lists)}]")), np.int64, len(numbers))
    return np.where(digests == hash(""), numbers, digests), digests != hash(None)


def _outcomes(file: CrowdFile, live: Crowd) -> Floats:
    """Return the decision, the label and the exposure of each outcome (3, outcomes), in the order of the decisions."""
    source = "FROM outcomes WHERE +question = :question AND decision IS NOT NULL"
    question = file.questions.number_of(live.question)
    if live.target.has_classes:  # whole numbers come twice as fast in one text as they do row by row
        joined = "group_concat({})" if file.sql.dialect == "sqlite" else "string_agg(CAST({} AS TEXT), ',')"
        columns = ", ".join(map(joined.format, ("decision", "CAST(label AS BIGINT)")))
        source += (
            f" AND label BETWEEN 0 AND {live.target.most_classes}"  # an earlier task's label may not fit
        )
        texts = file.sql.row(f"SELECT {columns} {source}", question=question)
        decisions, labels = (np.fromstring(each or "", np.int64, sep=",") for each in texts)
        found = np.array([decisions, labels, np.ones(len(labels))])
    else:
        rows = file.sql.stream(f"SELECT decision, label, exposure {source}", question=question)
        found = np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, 3).T
    return found.take(found[0].argsort(stable=True), axis=1)


def _month(name: str, so_far: _MonthSoFar, outcomes: Floats) -> Month:
    decided, numbers = Decided.joined(so_far.parts), np.concatenate(so_far.numbers)
    if outcomes.size:
        reported, labels, exposures = outcomes.take(outcomes[0].searchsorted(numbers), axis=1, mode="clip")
        decided = replace(decided, labels=np.where(reported == numbers, labels, np.nan), exposures=exposures)
    return Month(name, decided, so_far.absent, so_far.away, +so_far.no_record)
