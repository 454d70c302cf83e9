"""A dry run of a party's node on its table. It joins nothing and writes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wocbots.casting import CrowdSpec
from wocbots.crowd.agent import columns_of
from wocbots.data.columns.column import Column
from wocbots.data.columns.constraints import PROTECTED, on_columns
from wocbots.data.columns.inference import choose_columns
from wocbots.party.data.row_index import DatedRowIndex
from wocbots.party.data.snapshot import Snapshot
from wocbots.party.data.sources import PartyData
from wocbots.party.setup.plan import ExternalSource, PartyPlan, plan_party


@dataclass(frozen=True)
class CheckedColumn:
    name: str
    used_as: str  # such as "number" or "id"; empty if it is left out
    left_out: str  # the reason, if it is
    personal: str  # the kind of personal data that it seems to hold, if any


@dataclass(frozen=True)
class DryRun:
    party: str
    rows: int
    ids: int
    columns: Sequence[CheckedColumn]  # in the table's order
    agents: Mapping[str, Sequence[str]]  # the columns of each
    warnings: Sequence[str]


def dry_run(name: str, data: PartyData, spec: CrowdSpec | None, external: ExternalSource) -> DryRun:
    """Return what a node would make of the table, or raise the error with which it would refuse to start."""
    spec = external.applied_to(spec)
    snapshot = Snapshot(data.source.read()[0], data.id_column, data.dating)
    plan = plan_party(name, snapshot, spec, external)
    external.trainer()
    snapshot.prepare(columns_of(plan.chosen.agents), [])
    learned, useless = _as_trained(snapshot, plan)
    uses = dict(zip(snapshot.key_columns, ("id", "time"), strict=False))
    rules = on_columns(plan.chosen.constraints, snapshot.frame.columns)
    uses |= {each.name: ", ".join(filter(None, [each.reading, rules.get(each.name)])) for each in learned}
    unnamed = "no agent names it" if spec.roles else "--ignore names it"
    reasons = dict.fromkeys(plan.withheld, unnamed) | plan.chosen.left_out | useless
    reasons |= {name: "it is protected" for name, rule in rules.items() if rule == PROTECTED}
    personal = {header: found.what for header, found in plan.personal.items()}
    columns = [
        CheckedColumn(each, uses.get(each, ""), "" if each in uses else reasons[each], personal.get(each, ""))
        for each in snapshot.frame.columns
    ]
    agents = {agent.name: [each for each in agent.columns if each in uses] for agent in plan.chosen.agents}
    return DryRun(name, len(snapshot.frame), len(snapshot.ids), columns, agents, plan.warnings)


def _as_trained(snapshot: Snapshot, plan: PartyPlan) -> tuple[list[Column], dict[str, str]]:
    """Return the columns that a training on every row would read, and why it would leave out any others."""
    index, agents, ids = snapshot.index, plan.chosen.agents, list(snapshot.ids)
    if not isinstance(index, DatedRowIndex):
        return snapshot.columns_to_learn(ids, agents)[1], {}
    rows = index.times.argsort(stable=True)
    _, learned = snapshot.columns_to_learn(index.ids_of(rows), agents, index.times[rows])
    dropped = [name for name in columns_of(agents) if name not in {each.name for each in learned}]
    _, useless = choose_columns(snapshot.frame.iloc[index.latest(ids, index.times.max())], dropped)
    return learned, dict.fromkeys(dropped, "its dates are filled in after their rows' times") | useless
