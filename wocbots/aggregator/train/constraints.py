"""The constraints of a training at the aggregator: the caller's, each party's own, and those of the live releases."""

from collections.abc import Sequence

from wocbots.aggregator.train.plan import TrainingPlan
from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd
from wocbots.data.columns.column import Labels
from wocbots.data.columns.constraints import DIRECTIONS, on_columns, require_rules, updated
from wocbots.errors import InputError, did_you_mean
from wocbots.training.constraints import kept_from


def crowd_constraints(
    plan: TrainingPlan, earlier: Sequence[Crowd], labels: Labels, agents: Sequence[Agent]
) -> dict[str, str]:
    """Return the constraints that bind every agent. Each that is given must name a column that someone has."""
    kept = kept_from(earlier, labels)
    own = [column.name for column in plan.own_columns]
    read = [*own, *(name for agent in agents for name in (*agent.columns, *agent.constraints))]
    for name, rule in plan.constraints.items():
        known = read if rule in DIRECTIONS else [*read, *kept, *plan.unread_columns]
        if not on_columns({name: rule}, known):
            hint = did_you_mean(name, own) if own else ""  # a party's columns are not for every caller to see
            raise InputError(
                f'"{name}" is neither an --own column nor that of a party that has joined, '
                f"so it can't be {rule}. {hint}".rstrip()
            )
    return updated(kept, plan.constraints)


def constrained(agent: Agent, plan: TrainingPlan, earlier: Sequence[Crowd], crowd: Crowd) -> Agent:
    """Return a party's agent under its node's constraints, the crowd's, and those that the party had until now."""
    require_rules(agent.constraints)
    demanded = on_columns(crowd.schema.constraints, agent.columns)
    for name, rule in demanded.items():
        if {rule, agent.constraints.get(name)} == DIRECTIONS.keys():
            raise InputError(
                f'"{name}" is to be {rule}, but the node of {agent.party} keeps it {agent.constraints[name]}. '
                "One of the two must drop its constraint."
            )
    kept = kept_from(earlier, crowd.labels, agent.party)
    dropped = {
        name: rule for name, rule in on_columns(plan.constraints, kept).items() if name not in demanded
    }
    return agent.under(updated(updated(updated(kept, dropped), agent.constraints), demanded))
