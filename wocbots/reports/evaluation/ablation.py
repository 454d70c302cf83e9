"""What each agent and party is worth to a crowd, and which agents know the same thing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from wocbots.client.base import CrowdSource
from wocbots.crowd.answers import Member
from wocbots.crowd.rules.registry import rules_named
from wocbots.data.arrays import Floats
from wocbots.data.headers import match_column
from wocbots.reports.evaluation.evaluation import Evaluation
from wocbots.reports.evaluation.scores import evaluate
from wocbots.training.roc_auc import Difference

ALIKE = 0.9  # the correlation from which two agents are said to know the same thing


@dataclass(frozen=True)
class Worth:
    """An agent or a party, what it adds to the chief score, and how the crowd scores without it."""

    name: str
    columns: tuple[str, ...]
    trust: float
    absent: str  # why it had no part in the scores, if it had none
    adds: Difference | None  # None if the rows are too few
    without: Mapping[str, float | None]


@dataclass(frozen=True)
class LeftOut:
    """The agents that an evaluation left out, and what they add to the chief score, with its 95% interval."""

    names: tuple[str, ...]
    adds: float
    adds_low: float
    adds_high: float


@dataclass(frozen=True)
class Ablation:
    agents: list[Worth]
    parties: list[Worth]  # those with several agents
    correlations: pd.DataFrame


def ablate(source: CrowdSource, result: Evaluation, progress: Callable[[str], None]) -> Ablation:
    """Ask about the rows of `result` again for each agent and party, leaving it out."""
    status = result.status
    members = [member for member in status.members if member.record]
    absent = _absences(members, result.without, result.away)

    def worth(name: str, group: Sequence[Member]) -> Worth:
        reason = absent[group[0].name] if all(each.name in absent for each in group) else ""
        progress(f"Scoring without {name}")
        without = [*result.without, name]
        rest = result if reason else evaluate(source, result.rows, without, result.threshold, result.release)
        columns = tuple(dict.fromkeys(column for each in group for column in each.columns))
        trust = rules_named(status.rules).party_trust([each.record.trust for each in group if each.record])
        return Worth(name, columns, trust, reason, result.gain_over(rest), rest.by_name)

    parties = {each.party: [other for other in members if other.party == each.party] for each in members}
    by_agent = [worth(member.name, [member]) for member in members]
    by_party = [worth(party, group) for party, group in parties.items() if party and len(group) > 1]
    return Ablation(by_agent, by_party, source.correlations(result.release))


def worth_of_left_out(source: CrowdSource, result: Evaluation) -> LeftOut | None:
    """Return what the agents that were left out add, or None without a score or the columns that they read."""
    needs, frame = source.describe((), result.release), result.rows.frame
    names = [each.name for each in needs.columns]
    if needs.needs_ids:
        names.insert(0, result.rows.id_column or needs.id_column)
    if not result.without or not all(match_column(frame, name) for name in names):
        return None
    gain = evaluate(source, result.rows, (), result.threshold, result.release).gain_over(result)
    return None if gain is None else LeftOut(tuple(result.without), gain.difference, gain.low, gain.high)


def clustered(correlations: pd.DataFrame) -> pd.DataFrame:
    """Return the correlations of two or more agents, in an order that puts like agents next to each other."""
    order = hierarchy.leaves_list(_dendrogram(correlations))
    return correlations.iloc[order, order]


def alike_groups(correlations: pd.DataFrame) -> list[list[str]]:
    """Return groups in which every two agents correlate at ALIKE or more, the biggest first."""
    if len(correlations) < 2:
        return []
    numbers = hierarchy.fcluster(_dendrogram(correlations), 1 - ALIKE, criterion="distance")
    groups = [correlations.index[numbers == number].tolist() for number in dict.fromkeys(numbers)]
    return sorted((group for group in groups if len(group) > 1), key=len, reverse=True)


def _dendrogram(correlations: pd.DataFrame) -> Floats:
    distances = (1 - correlations.fillna(0).to_numpy(np.float64)).clip(min=0)
    return hierarchy.linkage(distances[np.triu_indices(len(distances), 1)], "complete", optimal_ordering=True)


def _absences(members: Sequence[Member], without: Sequence[str], awaited: Sequence[str]) -> dict[str, str]:
    """Return why each absent agent had no part in the scores."""
    # As in `Crowd.meant_by`, a word of `without` means a column only if no agent or party has that name.
    columns = set(without) - {name for each in members for name in (each.name, each.party)}
    away = dict.fromkeys(awaited, "awaited")
    away |= {each.name: each.state for each in members if each.state == "suspended"}
    return away | {
        each.name: "left out on request"
        for each in members
        if {each.name, each.party} & set(without) or columns & set(each.columns)
    }
