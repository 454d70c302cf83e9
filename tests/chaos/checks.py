"""What must hold of a chaos run. Each check yields a line for each breach."""

from collections import Counter
from dataclasses import dataclass
from math import isclose, isnan

from tests.chaos.faults import PARTIES

# A party is healthy except from the start of a fault to its own process or link until it has recovered: until it
# has had a part in two rounds, one after the other, that were asked for since the fault was lifted. That may take
# at most this long, which has room for a black hole (15 s) and an outage of the aggregator on top.
# A fault of the aggregator, of the arena or of another party excuses nothing.
GRACE_SECONDS = 40


@dataclass(frozen=True)
class Record:
    faults: list
    verdicts: list
    outcomes: dict  # acknowledged labels, by decision
    releases: dict  # when each was acknowledged as live
    failures: list  # errors that clients got, and that services logged
    stored: dict  # by decision, after a last kill of the aggregator
    at_rest: dict  # by decision: the probability and confidence from its release, without those it names
    grace: float = GRACE_SECONDS  # within which each service must recover


def nothing_acknowledged_is_lost(record):
    for told in record.verdicts:
        kept = record.stored.get(told.decision)
        if not (kept and (kept.id, kept.release, kept.absent) == (told.id, told.release, told.absent)):
            yield f"{told} is stored as {kept}"
        elif not _same(kept.probability, told.probability):
            yield f"{told} is stored with the probability {kept.probability}"
    for decision, label in record.outcomes.items():
        if decision not in record.stored or record.stored[decision].outcome != label:
            yield f"the outcome of decision {decision} is lost"


def each_row_asked_makes_one_decision(record):
    told = Counter(each.decision for each in record.verdicts)
    for decision in sorted(told.keys() | record.stored.keys()):
        if told[decision] != 1:
            yield f"decision {decision} was given {told[decision]} times"


def no_verdict_differs_from_that_at_rest(record):
    for told in record.verdicts:
        probability, confidence = record.at_rest[told.decision]
        if not (_same(probability, told.probability) and confidence == told.confidence):
            yield f"{told} is {probability}, {confidence} at rest"


def no_absence_goes_unnamed(record):
    """Of a party that was out of reach for all of a request. Any other would change the verdict at rest."""
    for fault in _of(record, *PARTIES):
        for told in record.verdicts:
            if (
                fault.in_force < told.asked
                and told.answered < fault.lifted
                and fault.service not in told.away
            ):
                yield f"{told} was given during {fault}"


def no_healthy_party_is_called_absent(record):
    for party in PARTIES:
        spells = [
            (each.began, min(each.recovered, each.lifted + GRACE_SECONDS)) for each in _of(record, party)
        ]
        for told in record.verdicts:
            if party in told.away and not any(a <= told.answered and told.asked <= b for a, b in spells):
                yield f"{party} was healthy for all of {told}"


def no_party_is_absent_while_one_replica_of_everything_is_up(record):
    """The database has no second replica, so its faults excuse an absence. Nothing else does."""
    outages = _of(record, "database")
    for told in record.verdicts:
        if told.away and not any(overlaps(told, each) for each in outages):
            during = [str(each) for each in record.faults if overlaps(told, each)]
            yield f"{told} was given during {during}"


def no_verdict_comes_from_a_release_that_was_replaced(record):
    for told in record.verdicts:
        if later := [
            number for number, at in record.releases.items() if at < told.asked and number > told.release
        ]:
            yield f"{told} was asked for after release {max(later)} was acknowledged"


def all_rejoin(record):
    for fault in record.faults:
        if not fault.recovered <= fault.lifted + record.grace:
            yield f"no recovery within {record.grace} s of {fault}"


def no_request_or_service_fails(record):
    yield from record.failures


_OF_ANY_RUN = (
    nothing_acknowledged_is_lost,
    each_row_asked_makes_one_decision,
    no_verdict_differs_from_that_at_rest,
    no_verdict_comes_from_a_release_that_was_replaced,
    all_rejoin,
    no_request_or_service_fails,
)
CHECKS = *_OF_ANY_RUN, no_absence_goes_unnamed, no_healthy_party_is_called_absent
REPLICATED_CHECKS = *_OF_ANY_RUN, no_party_is_absent_while_one_replica_of_everything_is_up


def overlaps(told, fault):
    return fault.began <= told.answered and told.asked <= fault.recovered


def _of(record, *services):
    return [fault for fault in record.faults if fault.service in services]


def _same(one, other):
    return (isnan(one) and isnan(other)) or isclose(one, other, abs_tol=1e-6)
