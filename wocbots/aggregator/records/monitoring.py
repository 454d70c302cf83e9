"""Judging the live release by the stored decisions and outcomes.

The sums are done away from the event loop, and so are the imports that they need, which take a good part of a second.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cachetools import LRUCache

from wocbots.aggregator.agents import Agents
from wocbots.crowd import limits
from wocbots.crowd.answers import Status, TrainingReport
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.outcomes import Reported
from wocbots.crowd.worth import Performance, Worth
from wocbots.errors import InputError
from wocbots.monitoring.decision_log import DecisionLog
from wocbots.monitoring.report import MonitorReport, read_month
from wocbots.store.store import Store


class Monitoring:
    def __init__(self, agents: Agents) -> None:
        self._agents = agents
        self._known: LRUCache[tuple[int, int, int], Performance] = LRUCache(2 * limits.QUESTIONS)

    async def by_month(self, store: Store, since: str, until: str) -> MonitorReport:
        first, last = read_month(since), read_month(until)
        if last and first > last:
            raise InputError(
                f"The months would begin with {first}, after they end with {last}. Swap the two."
            )
        log = await store.decision_log(live := store.crowd, first, last)
        return await self._agents.compute(partial(_report, live, log))

    async def performance(self, store: Store, crowd: Crowd, status: Status) -> Performance:
        """Return how a release's agents and parties do. Outcomes that count make a release, or change in number."""
        if (key := (crowd.version, status.newest_release, status.outcomes)) not in self._known:
            outcomes = await store.about(crowd.question).scored_outcomes(crowd)
            self._known[key] = await self._agents.compute(partial(_performance, crowd, outcomes))
        return self._known[key]


def with_worths(crowd: Crowd, report: TrainingReport) -> Crowd:
    """Return the crowd with what its training found each party to add, on the held-out rows."""
    rows = report.measures.rows if report.measures else 0
    found = {
        each.party: Worth(each.adds, each.adds_low, each.adds_high, held_out_rows=rows)
        for each in report.parties
        if each.adds_low is not None and each.adds_high is not None
    }
    return replace(crowd, worths={**crowd.worths, **found})


def steadied(
    report: TrainingReport, crowd: Crowd, outcomes: Sequence[tuple[Crowd, Reported]]
) -> TrainingReport:
    """Return a training's report, with each party's worth measured on the stored outcomes too."""
    worths = _performance(crowd, outcomes).worths
    parties = (
        replace(each, adds=worth.adds, adds_low=worth.low, adds_high=worth.high, outcomes=worth.outcomes)
        if (worth := worths.get(each.party))
        else each
        for each in report.parties
    )
    return replace(report, parties=tuple(parties))


def _performance(crowd: Crowd, outcomes: Sequence[tuple[Crowd, Reported]]) -> Performance:
    if not outcomes:
        return Performance(
            {}, {party: worth for party, worth in crowd.worths.items() if crowd.agents_of(party)}, 0
        )
    from wocbots.monitoring.contributions import agent_scores, party_worths

    count = sum(len(reported.labels) for _, reported in outcomes)
    return Performance(agent_scores(crowd, outcomes), party_worths(crowd, outcomes), count)


def _report(live: Crowd, log: DecisionLog) -> MonitorReport:
    from wocbots.monitoring.months import monitor_report

    return monitor_report(live, log)
