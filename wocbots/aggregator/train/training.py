"""Training parties' agents over gRPC. Nothing changes for clients until the new release is stored whole."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from wocbots.aggregator.nodes.id_matching import IdMatcher
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.nodes.walks import Walks
from wocbots.aggregator.records.changes import Changes
from wocbots.aggregator.required import no_verdict_notes
from wocbots.aggregator.train.ids import match_ids
from wocbots.aggregator.train.job import STORING, Progress
from wocbots.aggregator.train.own_training import dropped_columns, new_columns, own_newcomer
from wocbots.aggregator.train.remote_stages import RemoteStages
from wocbots.aggregator.train.run import TrainingRun
from wocbots.crowd import limits
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import TrainingReport
from wocbots.crowd.crowd import Crowd, Settings
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.crowd.pushes import Wording, read_wordings
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.threshold import chosen_threshold, following, not_kept
from wocbots.data.columns.column import Labels
from wocbots.data.ids.fingerprints import fingerprints
from wocbots.data.labels.sampling import Sampling, require_distinct_rows
from wocbots.data.limits import check_ids
from wocbots.data.spelling import fold
from wocbots.errors import AgentError, InputError, StateError, UnreachableError
from wocbots.learners.stage import without_label
from wocbots.privacy.budget import EPSILON, require_epsilon
from wocbots.rpc.messages.fields import from_message
from wocbots.rpc.messages.texts import require_short_texts
from wocbots.rpc.messages.train_requests import unpack_sampling
from wocbots.store.store import Store
from wocbots.training.folds import (
    PLENTY_OF_A_LABEL,
    assign_folds,
    near_miss_hint,
    require_both_labels,
    require_enough_groups,
)
from wocbots.training.pipeline import Trained, empty_crowd
from wocbots.v1 import aggregator_pb2 as pb


async def train(
    store: Store,
    registry: NodeRegistry,
    walks: Walks,
    matcher: IdMatcher,
    changes: Changes,
    request: pb.TrainRequest,
    by: str,
    progress: Progress,
) -> TrainingReport:
    await asyncio.to_thread(check_ids, request.ids, "the request")
    await asyncio.to_thread(require_short_texts, request)
    live = store.live
    require_epsilon(epsilon := _epsilon(request, live))
    joining = (
        live and not request.everyone and (not request.candidate or _has_newcomer(request, registry, live))
    )
    crowd, out_of_fold, newcomers, notes = await (_joining if joining else _afresh)(request, store, registry)
    own = await asyncio.to_thread(own_newcomer, request, crowd, out_of_fold, list(registry.nodes))
    crowd = replace(following(live, crowd, _threshold(request, crowd), _wordings(request)), epsilon=epsilon)
    newcomers, unfit = _ready(newcomers, registry, crowd.labels.target)
    if not (newcomers or own):
        raise StateError(" ".join(unfit))
    for agent in newcomers if rules_of(crowd).meets_directly else ():
        if reason := registry.why_no_meetings(agent):
            raise StateError(f"{agent.name} can't be trained under {crowd.settings.rules} rules: {reason}.")
    _require_labels_can_be_hidden(newcomers, registry, out_of_fold)
    progress("Matching ids")
    dated = out_of_fold if crowd.date_column else replace(out_of_fold, times=None)
    loop = asyncio.get_running_loop()
    try:
        parties = await match_ids(newcomers, registry, matcher, dated, progress)
        refusals = await store.refusals() | registry.refusals()
        with closing(RemoteStages(parties, crowd.labels.target, registry, walks, matcher)) as stages:
            run = TrainingRun(
                stages, refusals, store, lambda doing: loop.call_soon_threadsafe(progress, doing)
            )
            trained = await asyncio.to_thread(run.train, crowd, out_of_fold, parties, own, epsilon)
    except AgentError as failure:
        raise UnreachableError(
            f"Training stopped, and the crowd is as it was. {failure.agent} failed: {failure.reason}"
        ) from None
    notes += [f"{each.party}: {near_miss_hint(each.near_misses)}" for each in parties if each.near_misses]
    notes += [_hindsight(each.party) for each in parties if each.is_dated and dated.times is None]
    notes += [
        f"{each.party}: {data.note[:200]}." for each in parties if (data := each.node.data) and data.stale
    ]
    notes += [*not_kept(live, crowd), *no_verdict_notes(trained.crowd, {}, registry.required)]
    if request.HasField("epsilon") and not any(each.node.is_blind for each in parties):
        notes.append("--epsilon had no effect, since all who were trained are in-house.")
    report = await asyncio.to_thread(_report, trained, (*unfit, *run.notes, *notes))
    added = trained.crowd.agents[len(crowd.agents) :]
    budget = None if run.epsilon is None else await store.read(lambda file: file.label_answers.spent())
    report = replace(
        report, trained=tuple(each.name for each in added), epsilon=run.epsilon, label_budget=budget
    )
    for each in parties:  # their next heartbeats would say so too, but a client may ask before then
        each.node.versions |= {
            (agent.name, agent.version) for agent in added if agent.name in each.node.agents
        }
    progress(STORING)
    release = (await changes.install(trained, report.trained, by, request.candidate, since=live)).version
    return replace(report, release=release, live=bool(store.live and store.live.version == release))


def _require_labels_can_be_hidden(
    newcomers: Sequence[Agent], registry: NodeRegistry, rows: OutOfFold
) -> None:
    for agent in (each for each in newcomers if not registry.is_in_house(each.party)):
        in_house = f"If it is of the aggregator's own organisation, start the aggregator with --in-house {agent.party}."
        if not registry.nodes[agent.name].learns_from_sums:
            raise StateError(
                f"{agent.party} would have to be sent the labels, as a node with --model must. {in_house} "
                "If not, start its node without --model."
            )
        if not rows.ignores_labels:
            raise StateError(
                f"{agent.party} can't join this crowd, whose held-back rows were chosen by their labels and so would "
                f"tell of them. Give --all, or fit the crowd again if it has {PLENTY_OF_A_LABEL} rows of each label. "
                f"{in_house}"
            )


def _hindsight(party: str) -> str:
    return (
        f"Warning: {party} keeps dated rows, and the labels have no dates, so it learned from its latest rows. "
        "If those came after the outcomes, the scores flatter. Train with --all, and name the dates with --time."
    )


def _epsilon(request: pb.TrainRequest, live: Crowd | None) -> float:
    """A flag that is forgotten must never tell parties more, so the live release's is kept only if it is smaller."""
    if request.HasField("epsilon"):
        return request.epsilon
    return min(live.epsilon, EPSILON) if live and live.epsilon else EPSILON


def _threshold(request: pb.TrainRequest, crowd: Crowd) -> float | None:
    given = request.threshold if request.HasField("threshold") else None
    return chosen_threshold(given, request.costs or None, crowd.settings.rules)


def _wordings(request: pb.TrainRequest) -> dict[str, Wording]:
    given = {name: from_message(each, Wording) for name, each in request.wordings.items()}
    return read_wordings(given, given.keys(), "the request") if given else {}


def _report(trained: Trained, notes: tuple[str, ...]) -> TrainingReport:
    """It loads scikit-learn, which most aggregators never need. On the event loop, that would miss heartbeats."""
    from wocbots.training.scores import training_report

    return training_report(trained, notes)


# The crowd to add to, its out-of-fold predictions, the newcomers, and notes for the user.
Plan = tuple[Crowd, OutOfFold, list[Agent], list[str]]


async def _afresh(request: pb.TrainRequest, store: Store, registry: NodeRegistry) -> Plan:
    ids, earlier = list(request.ids), store.live
    limits.require_few_enough_to_train(len(ids))
    if len(ids) != len(request.positive) or not request.id_column:
        raise InputError("Training needs the name of the id column, and one label for each id.")
    sampling = unpack_sampling(request)
    require_distinct_rows(ids, sampling, "The request")
    for agent in earlier.on_nodes if earlier else ():
        if not agent.party:
            raise StateError(
                f"{agent.name} was trained from a table, so only `wocbots fit` can train everyone again."
            )
        if reason := registry.why_absent(replace(agent, version="")):
            raise StateError(
                f"{agent.name} is away ({reason}). Bring it back, or drop it with `wocbots remove`."
            )
    lost = dropped_columns(request, earlier) if earlier else []
    if not ((newcomers := _offered(registry, None)) or request.own_columns):
        raise StateError(
            "No party has joined yet. Start each with `wocbots serve agent --data FILE --join HOST:PORT`."
        )
    default = earlier.settings if earlier else Settings()
    settings = from_message(request.settings, Settings) if request.HasField("settings") else default
    crowd = empty_crowd(settings, _labels(request, earlier), request.id_column, sampling)
    positive = np.array(request.positive, bool)
    require_both_labels(crowd.labels, positive)
    require_enough_groups(crowd.labels, positive, sampling)
    known_by = {} if sampling.times is None else {"time": sampling.times}
    crowd = replace(crowd, fingerprinted=(crowd.time_column,) if crowd.time_column else ())
    prints, outside = (
        fingerprints(known_by, ids, len(ids)),
        not all(registry.is_in_house(each.party) for each in newcomers),
    )
    rows = assign_folds(crowd, ids, prints, positive, sampling, hides_labels=outside)
    dropped = _split_flags(earlier).keys() - _split_flags(crowd).keys() if earlier else ()
    notes = [f"The live release was trained with {flag}, and this one without." for flag in sorted(dropped)]
    alone = [] if newcomers else ["No party has joined, so the crowd has only the --own columns so far."]
    return crowd, rows, newcomers, [*notes, *lost, *alone]


def _labels(request: pb.TrainRequest, live: Crowd | None) -> Labels:
    """Return the labels to train on. Only a candidate may change the question that clients are asking."""
    labels = from_message(request.labels, Labels)
    if live and fold(labels.target) == fold(live.labels.target):
        labels = replace(labels, target=live.labels.target)
    if live and labels != live.labels and not request.candidate:
        raise StateError(
            f"The live release predicts {_question(live.labels)}, and this training would predict {_question(labels)}. "
            "Clients would get answers to another question. Check --target and --positive. "
            "To change the question, give --candidate, and then promote that release."
        )
    return labels


def _question(labels: Labels) -> str:
    return f'whether "{labels.target}" is "{labels.positive}" or "{labels.negative}"'


def _split_flags(split: Crowd | Sampling) -> dict[str, str]:
    names = {"--group": split.group_column, "--time": split.time_column.name if split.time_column else ""}
    return {flag: name for flag, name in names.items() if name}


async def _joining(request: pb.TrainRequest, store: Store, registry: NodeRegistry) -> Plan:
    crowd = store.crowd
    if not _has_newcomer(request, registry, crowd):
        raise StateError(
            "No newcomer has joined yet; `wocbots status` lists one once it has. "
            "To train everyone again instead, give --all."
        )
    changed = request.HasField("settings") and from_message(request.settings, Settings) != crowd.settings
    if changed or from_message(request.labels, Labels) != crowd.labels:
        raise InputError("A newcomer takes the crowd's labels and settings. To change those, give --all.")
    out_of_fold = await store.read(lambda file: file.training_rows.read(crowd))
    sampling = unpack_sampling(request)
    weighs_anew = (
        sampling.weights is not None and np.ptp(sampling.weights) and out_of_fold.score_weights is None
    )
    if weighs_anew or _split_flags(sampling).items() - _split_flags(crowd).items():
        raise InputError(
            "A newcomer takes the crowd's groups, times and weights. To change those, give --all."
        )
    if not out_of_fold.ids:
        raise StateError("This crowd was fitted without --id, so a party's rows can't be matched to it.")
    known = set(zip(out_of_fold.ids, out_of_fold.labels.tolist(), strict=True))
    new = len(set(zip(request.ids, request.positive, strict=False)) - known)
    note = f"Newcomers learn from the crowd's training rows. To use {new:,} new or changed labels too, give --all."
    return crowd, out_of_fold, _offered(registry, crowd), [note] if new else []


def _has_newcomer(request: pb.TrainRequest, registry: NodeRegistry, crowd: Crowd) -> bool:
    return bool(_offered(registry, crowd) or new_columns(request, crowd))


def _offered(registry: NodeRegistry, crowd: Crowd | None) -> list[Agent]:
    return [agent for agent in registry.newcomers(crowd) if agent.party]


def _ready(newcomers: Sequence[Agent], registry: NodeRegistry, target: str) -> tuple[list[Agent], list[str]]:
    """The newcomers that can learn now, less any column that is the label itself, and notes on what was left out."""
    ready, notes = [], []
    for agent in newcomers:
        trimmed = without_label(agent, target)
        only_label = "" if trimmed.columns else "its only column is the label"
        if reason := registry.why_absent(agent) or only_label:
            notes.append(f"{agent.name} was not trained: {reason}.")
            continue
        ready.append(trimmed)
        if trimmed != agent:
            notes.append(
                f'{agent.name} has a column called "{target}", as the label is, and does not read it.'
            )
    return ready, notes
