"""Where a training starts from: the crowd to add to, its rows and the newcomers, checked before any node is called."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from wocbots.aggregator.nodes.node import Access, Node
from wocbots.aggregator.nodes.paper.failed_pairs import unable_to_meet
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.train.constraints import constrained, crowd_constraints
from wocbots.aggregator.train.own_columns import dropped_columns, new_columns, own_learner
from wocbots.aggregator.train.plan import TrainingPlan
from wocbots.crowd import limits
from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd, Schema, Settings
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.crowd.pushes import read_wordings
from wocbots.crowd.threshold import chosen_threshold, following
from wocbots.data.columns.column import Labels
from wocbots.data.ids.fingerprints import fingerprints
from wocbots.data.labels.sampling import Sampling, require_distinct_rows
from wocbots.data.spelling import fold
from wocbots.errors import InputError, StateError
from wocbots.learners.learner import without_label
from wocbots.learners.networks.learner import NetworkLearner
from wocbots.privacy.budget import EPSILON, require_epsilon, require_within
from wocbots.privacy.ledger import Entry
from wocbots.store.store import Store
from wocbots.training.constraints import require_keepable
from wocbots.training.folds import (
    PLENTY_OF_A_LABEL,
    assign_folds,
    require_enough_groups,
    require_every_class,
)
from wocbots.training.hidden_labels.coverage import held_back_before, question_of
from wocbots.training.pipeline import empty_crowd


@dataclass(frozen=True)
class Start:
    crowd: Crowd  # with the threshold, the words and the epsilon of the release to come
    rows: OutOfFold
    newcomers: Sequence[Agent]  # on nodes
    nodes: Mapping[str, Node]  # for each agent on offer, the one node that the whole training uses
    own: NetworkLearner | None
    unfit: Sequence[str]  # notes on the agents and columns that can't be trained
    notes: Sequence[str]


# The crowd to add to, its out-of-fold predictions, and notes for the user.
Base = tuple[Crowd, OutOfFold, list[str]]


async def start_of(plan: TrainingPlan, store: Store, registry: NodeRegistry, ceiling: float) -> Start:
    plan.check()
    kept, left_out = await store.erasures.not_forgotten(plan.ids)
    if left_out and len(kept) == len(plan.values):
        plan = await asyncio.to_thread(plan.take, kept)
    live = store.live
    require_epsilon(epsilon := _epsilon(plan, live))
    joining = live and not plan.everyone and (not plan.candidate or _has_newcomer(plan, registry, live))
    crowd, rows, notes = await (_joining if joining else _afresh)(plan, store, registry)
    offered, nodes = _offered(registry, crowd if joining else None), registry.nodes
    earlier = [live] if live else store.all_live
    known = [*offered, *(agent for each in earlier for agent in each.agents)]
    crowd = crowd.with_schema(constraints=crowd_constraints(plan, earlier, crowd.labels, known))
    offered = [constrained(agent, plan, earlier, crowd) for agent in offered]
    own = await asyncio.to_thread(own_learner, plan, crowd, rows, list(nodes))
    threshold = chosen_threshold(plan.threshold, plan.costs, crowd.settings.rules, crowd.target)
    wordings = read_wordings(plan.wordings, plan.wordings.keys(), "the request") if plan.wordings else {}
    crowd = replace(following(live, crowd, threshold, wordings), epsilon=epsilon)
    newcomers, unfit = _ready(offered, registry, crowd.labels.target)
    if not (newcomers or own):
        raise StateError(" ".join(unfit))
    require_keepable(crowd, [*newcomers, *(own.agents if own else ())])
    for name, reason in unable_to_meet(crowd, newcomers, nodes).items():
        raise StateError(f"{name} can't be trained under {crowd.settings.rules} rules: {reason}.")
    _require_labels_can_be_hidden(newcomers, nodes, rows)
    if any(nodes[each.name].access is Access.LABEL_SUMS for each in newcomers):
        require_within(epsilon, ceiling)
    if in_force := ", ".join(f'"{name}" is {rule}' for name, rule in crowd.schema.constraints.items()):
        notes.append(f"In this release and later ones, {in_force}.")
    return Start(crowd, rows, newcomers, nodes, own, unfit, [*left_out, *notes])


def _epsilon(plan: TrainingPlan, live: Crowd | None) -> float:
    """Return the budget. A forgotten flag must never tell parties more, so the live one is kept only if smaller."""
    if plan.epsilon is not None:
        return plan.epsilon
    return min(live.epsilon, EPSILON) if live and live.epsilon else EPSILON


async def _afresh(plan: TrainingPlan, store: Store, registry: NodeRegistry) -> Base:
    ids, earlier = plan.ids, store.live
    limits.require_few_enough_to_train(len(ids))
    if len(ids) != len(plan.values) or not plan.id_column:
        raise InputError("Training needs the name of the id column, and one label for each id.")
    sampling = plan.sampling
    await asyncio.to_thread(require_distinct_rows, ids, sampling, "The request")
    for agent in earlier.agents if earlier else ():
        if agent.is_served_from_file:
            raise StateError(
                f"{agent.name} was trained from a table, so only `wocbots fit` can train everyone again."
            )
        if reason := registry.why_absent(replace(agent, version="")):
            raise StateError(
                f"{agent.name} is away ({reason}). Bring it back, or drop it with `wocbots remove`."
            )
    lost = dropped_columns(plan, earlier) if earlier else []
    if not ((newcomers := _offered(registry, None)) or plan.own_columns):
        raise StateError(
            "No party has joined yet. Start each with `wocbots serve agent --data FILE --join HOST:PORT`."
        )
    settings = plan.settings or (earlier.settings if earlier else Settings())
    crowd = empty_crowd(settings, _labels(plan, earlier), plan.id_column, sampling)
    crowd = crowd.with_schema(fingerprinted=(crowd.schema.time_column,) if crowd.schema.time_column else ())
    outside = any(node.access is not Access.IN_HOUSE for node in registry.every_node())
    summed = (
        [each for each in await store.ledger.entries() if each.question.startswith(question_of(crowd))]
        if outside
        else []
    )
    rows = await asyncio.to_thread(_split, plan, crowd, outside, summed)
    dropped = _split_flags(earlier.schema).keys() - _split_flags(crowd.schema).keys() if earlier else ()
    notes = [f"The live release was trained with {flag}, and this one without." for flag in sorted(dropped)]
    alone = [] if newcomers else ["No party has joined, so the crowd has only the --own columns so far."]
    return crowd, rows, [*notes, *lost, *alone]


def _split(plan: TrainingPlan, crowd: Crowd, hides_labels: bool, summed: Sequence[Entry]) -> OutOfFold:
    """Check the labels, and split the rows into folds. `summed` are the ledger's entries for this question."""
    ids, sampling = plan.ids, plan.sampling
    require_every_class(crowd.labels, plan.values)
    require_enough_groups(crowd.labels, plan.values, sampling)
    prints = fingerprints({} if sampling.times is None else {"time": sampling.times}, ids, len(ids))
    before = held_back_before(summed, ids, sampling) if summed else None
    return assign_folds(
        crowd, ids, prints, plan.values, sampling, hides_labels=hides_labels, held_before=before
    )


def _labels(plan: TrainingPlan, live: Crowd | None) -> Labels:
    """Return the labels to train on. Only a candidate may change the question that clients are asking."""
    labels = plan.labels
    if live and fold(labels.target) == fold(live.labels.target):
        labels = replace(labels, target=live.labels.target)
    if live and labels != live.labels and not plan.candidate:
        raise StateError(
            f"The live release predicts {_question(live.labels)}, and this training would predict {_question(labels)}. "
            "Clients would get answers to another question. Check --target, --task and --positive. "
            "To answer both questions, name the new one with --question. "
            "To change the question, give --candidate, and then promote that release."
        )
    return labels


def _question(labels: Labels) -> str:
    if labels.names:
        return f'whether "{labels.target}" is ' + " or ".join(f'"{name}"' for name in reversed(labels.names))
    return f'"{labels.target}" as {labels.task}' + (
        f' for each "{labels.exposure}"' if labels.exposure else ""
    )


def _split_flags(split: Schema | Sampling) -> dict[str, str]:
    time = split.time_column.name if split.time_column else ""
    names = {"--group": split.group_column, "--time": time, "--weight": split.weight_column}
    return {flag: fold(name) for flag, name in names.items() if name}


async def _joining(plan: TrainingPlan, store: Store, registry: NodeRegistry) -> Base:
    crowd = store.crowd
    if not _has_newcomer(plan, registry, crowd):
        raise StateError(
            "No newcomer has joined yet; `wocbots status` lists one once it has. "
            "To train everyone again instead, give --all."
        )
    if plan.settings not in (None, crowd.settings) or plan.labels != crowd.labels:
        raise InputError("A newcomer takes the crowd's labels and settings. To change those, give --all.")
    out_of_fold = await store.training_rows(crowd)
    changed = dict(_split_flags(plan.sampling).items() - _split_flags(crowd.schema).items())
    if out_of_fold.score_weights is not None and not crowd.schema.weight_column:
        changed.pop("--weight", None)  # the crowd has weights, from a column whose name it was not told
    if changed:
        raise InputError(
            "A newcomer takes the crowd's groups, times and weights. To change those, give --all."
        )
    if not out_of_fold.ids:
        raise StateError("This crowd was fitted without --id, so a party's rows can't be matched to it.")
    new = await asyncio.to_thread(_count_new_labels, plan, out_of_fold)
    note = f"Newcomers learn from the crowd's training rows. To use {new:,} new or changed labels too, give --all."
    return crowd, out_of_fold, [note] if new else []


def _count_new_labels(plan: TrainingPlan, rows: OutOfFold) -> int:
    """Count the labels that the crowd's rows lack. `set(zip(...))` would keep every other thread waiting."""
    known = {(each, label) for each, label in zip(rows.ids, rows.given_labels.tolist(), strict=True)}
    return len({each for each in zip(plan.ids, plan.values.tolist(), strict=False) if each not in known})


def _has_newcomer(plan: TrainingPlan, registry: NodeRegistry, crowd: Crowd) -> bool:
    return bool(_offered(registry, crowd) or new_columns(plan, crowd))


def _offered(registry: NodeRegistry, crowd: Crowd | None) -> list[Agent]:
    return [agent for agent in registry.newcomers(crowd) if agent.party]


def _ready(newcomers: Sequence[Agent], registry: NodeRegistry, target: str) -> tuple[list[Agent], list[str]]:
    """Return the newcomers that can learn now, less any column that is the label, and notes on what is left out."""
    ready, notes = [], []
    for agent in newcomers:
        trimmed = without_label(agent, target)
        unread = "its only column is the label" if agent.columns else "all of its columns are protected"
        if reason := registry.why_absent(agent) or ("" if trimmed.columns else unread):
            notes.append(f"{agent.name} was not trained: {reason}.")
            continue
        ready.append(trimmed)
        if trimmed != agent:
            notes.append(
                f'{agent.name} has a column called "{target}", as the label is, and does not read it.'
            )
    return ready, notes


def _require_labels_can_be_hidden(
    newcomers: Sequence[Agent], nodes: Mapping[str, Node], rows: OutOfFold
) -> None:
    for agent in newcomers:
        access = nodes[agent.name].access
        remedy = f"If it is of the aggregator's own organisation, start the aggregator with --in-house {agent.party}."
        if access is Access.OWN_IDS:
            raise StateError(
                f"{agent.party} would have to be sent the labels, as a node with --model must. {remedy} "
                "If not, start its node without --model."
            )
        if access is Access.LABEL_SUMS and not rows.ignores_labels:
            raise StateError(
                f"{agent.party} can't join this crowd, whose held-back rows were chosen by their labels and so would "
                f"tell of them. Give --all, or fit the crowd again if it has {PLENTY_OF_A_LABEL} rows of each label. "
                f"{remedy}"
            )
