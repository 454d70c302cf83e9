"""Reading decisions and outcomes in bulk, for monitoring. The caller holds the transaction.

No figure is kept between reads, so each is true of what is stored now, whatever has been erased or corrected.
"""

from collections import Counter, defaultdict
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
from wocbots.store.crowd.decision_columns import Records
from wocbots.store.crowd.file import CrowdFile

OUTCOMES_AT_A_TIME = 5_000_000  # from PostgreSQL, whose longest value is a gigabyte
OUTCOMES_SCORED = 20_000  # the newest, on which agents and parties are scored
TRAININGS_SCORED = 12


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
    passed_over, crowd_of, context_of = 0, cache(file.releases.get), cache(file.contexts.get)
    question = file.questions.number_of(live.question)
    for group, records in file.decision_columns.read(question, since, until or "9"):
        if comparable(crowd := crowd_of(group.release), live):
            month, blank = months[group.month], np.unpackbits(records["blank"].T, 0, group.agents)
            month.parts.append(_decided(records))
            month.numbers.append(records["number"])
            month.count_absences(crowd, context_of(group.occasion), blank.view(bool))
        else:
            passed_over += len(records)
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


def _decided(records: Records) -> Decided:
    return Decided(
        records["release"],
        records["case"],
        records["figures"].T,
        records["threshold"],
        records["exposure"],
        labels=np.full(len(records), np.nan),
        exposures=np.ones(len(records)),
    )


def _outcomes(file: CrowdFile, live: Crowd) -> Floats:
    """Return the decision, the label and the exposure of each outcome (3, outcomes), in the order of the decisions."""
    source = "FROM outcomes WHERE question = :question AND decision IS NOT NULL"
    question = file.questions.number_of(live.question)
    if file.sql.dialect.startswith("postgresql"):  # which packs them far faster than it sends rows
        packed = "float8send(decision) || float8send(label) || float8send(exposure)"
        query = f"SELECT string_agg({packed}, '') {source} AND number >= :start AND number < :start + :most"
        starts = range(
            0, file.sql.value("SELECT coalesce(max(number), 0) + 1 FROM outcomes"), OUTCOMES_AT_A_TIME
        )
        parts = (
            file.sql.value(query, question=question, start=each, most=OUTCOMES_AT_A_TIME) for each in starts
        )
        found = np.frombuffer(b"".join(filter(None, parts)), ">f8").astype(np.float64).reshape(-1, 3).T
    elif file.sql.dialect == "sqlite" and live.target.has_classes:  # one text is twice as fast as rows
        base = live.target.most_classes + 1
        query = f"""SELECT group_concat(decision * {base} + CAST(label AS BIGINT)) {source}
            AND label BETWEEN 0 AND {base - 1}"""  # an earlier task's label may not fit
        text = file.sql.value(query, question=question) or ""
        decisions, labels = np.divmod(np.fromstring(text, np.int64, sep=","), base)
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
