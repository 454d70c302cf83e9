"""What a party's node makes of its table: its agents, their columns, and what its owner should know of them.

`wocbots serve agent` and `wocbots check` both plan with this, so they can't disagree.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wocbots.casting import CrowdSpec, PlannedAgents, Role, plan_agents
from wocbots.crowd.agent import Agent
from wocbots.data.arrays import Ints
from wocbots.data.cells import Categories
from wocbots.data.checks.drift import sample_rows
from wocbots.data.columns.constraints import DIRECTIONS, PROTECTED, on_columns
from wocbots.data.columns.inference import infer_column, stated_kinds
from wocbots.data.columns.parsing import parse_column
from wocbots.data.columns.personal import Personal, personal_data_in
from wocbots.data.distinct import distinct
from wocbots.data.headers import source_of
from wocbots.data.ids.near_misses import rounding_note
from wocbots.data.spelling import fold
from wocbots.errors import InputError
from wocbots.learners.external.models import find_classifier, fit_sklearn, read_probabilities
from wocbots.learners.networks.learner import ExternalTrainer
from wocbots.logs import with_progress
from wocbots.party.data.snapshot import Snapshot

ROWS_JUDGED = 2000
FEW_COMBINATIONS = 16  # of an agent's cells, among which each opinion can be told from the others
NOTABLE_SHARE = 0.1  # of the rows


@dataclass(frozen=True)
class ExternalSource:
    """Where first opinions come from, if not from the agent's own network."""

    model: str | None = None
    probability: str | None = None

    def trainer(self) -> ExternalTrainer | None:
        if self.probability:
            return read_probabilities
        return partial(fit_sklearn, find_classifier(self.model)) if self.model else None

    def applied_to(self, spec: CrowdSpec | None) -> CrowdSpec:
        """Return the agents that the owner asked for. A column of probabilities makes one agent by itself."""
        spec = spec or CrowdSpec()
        if (self.model or self.probability) and DIRECTIONS.keys() & spec.constraints.values():
            raise InputError(
                "--monotonic constrains the node's own models, so it goes with no --model or --probability."
            )
        if not self.probability:
            return spec
        if self.model or spec.roles or spec.count:
            raise InputError(
                "--probability names the agent's one column, so it goes with no --model or --agent."
            )
        return replace(spec, roles=[Role([self.probability])])


@dataclass(frozen=True)
class PartyPlan:
    chosen: PlannedAgents
    personal: Mapping[str, Personal]  # by header, whether or not an agent reads it
    withheld: set[str]  # the headers that no model may read, not even an earlier release's
    warnings: Sequence[str]


def plan_party(name: str, snapshot: Snapshot, spec: CrowdSpec, external: ExternalSource) -> PartyPlan:
    """Plan who reads what. A column that identifies people is left out, unless the owner names it."""
    frame = snapshot.frame
    others = [header for header in frame.columns if header not in snapshot.key_columns]
    searched, is_shared = with_progress("looking for personal data", others), sharing(spec)
    personal = {header: found for header in searched if (found := personal_data_in(frame[header]))}
    stated = stated_kinds(frame)
    identifying = {
        header: f"it looks like {found.what}"
        for header, found in personal.items()
        if found.identifies and is_shared(header) and not spec.roles and header not in stated
    }
    if identifying and not any(is_shared(each) for each in others if each not in identifying):
        header, why = next(iter(identifying.items()))
        raise InputError(
            f'There is no column to learn from in {source_of(frame)}. "{header}" is left out: {why}. '
            "To use it even so, name it with --agent."
        )
    # With dated rows, no column is found useless yet, since any row may be later than a training's.
    rows, reserved = frame.iloc[:0] if snapshot.dating else frame, [*snapshot.key_columns, *identifying]
    chosen = plan_agents(rows, replace(spec, count=spec.count or 1), reserved, keep_all=bool(snapshot.dating))
    if external.model and len(chosen.agents) > 1:
        raise InputError("--model makes one agent. Start another node for any other.")
    if external.probability:
        _require_probabilities(snapshot, external.probability)
    constraints = on_columns(spec.constraints, frame.columns)
    agents = [
        replace(
            agent,
            name=f"{name}/{agent.name}" if len(chosen.agents) > 1 else name,
            party=name,
            constraints=constraints,
        )
        for agent in chosen.agents
    ]
    chosen = replace(chosen, agents=agents, left_out=identifying | chosen.left_out)
    used = [each.name for each in chosen.columns]
    if not snapshot.dating:
        snapshot.columns = dict(zip(used, chosen.columns, strict=True))
    warnings = [
        *(
            f'"{header}" looks like {personal[header].what}, and is used. To leave it out, name it with --ignore.'
            for header in used
            if header in personal
        ),
        *(warning for agent in agents for warning in _give_aways(agent, snapshot)),
        *filter(None, [rounding_note(snapshot.ids, "this party")]),
    ]
    return PartyPlan(chosen, personal, set(frame.columns) - {*used, *chosen.left_out}, warnings)


def sharing(spec: CrowdSpec) -> Callable[[str], bool]:
    """Return a test of whether the owner's flags allow an agent to read a column."""
    named = {fold(str(name)) for role in spec.roles for name in role.columns}
    ignored, protects = {*map(fold, spec.ignore)}, protecting(spec)
    return lambda header: (
        fold(header) not in ignored and not protects(header) and (not named or fold(header) in named)
    )


def protecting(spec: CrowdSpec) -> Callable[[str], bool]:
    """Return a test of whether the owner protects a column."""
    protected = {name: rule for name, rule in spec.constraints.items() if rule == PROTECTED}
    return lambda header: bool(on_columns(protected, [header]))


def _give_aways(agent: Agent, snapshot: Snapshot) -> Iterator[str]:
    """Yield a warning if the agent's opinions would let the aggregator work its cells out."""
    rows = snapshot.frame.iloc[sample_rows(len(snapshot.frame), ROWS_JUDGED)]
    codes: dict[str, Ints] = {}  # of the columns that vary
    full = 0  # how many of those have no blank
    for name in agent.columns:
        if len(np.unique(own := distinct(rows[name]).codes)) > 1:
            codes[name] = own
            full += own.min() >= 0
        if full > 1 and own.max() >= FEW_COMBINATIONS:  # then none of the warnings can apply
            return
    if not (varying := list(codes)):
        return
    cells = np.array(list(codes.values()))
    filled, combinations = cells >= 0, np.unique(cells, axis=1).shape[1]
    alone = (filled & (filled.sum(axis=0) == 1)).mean(axis=1)
    if len(varying) == 1:
        yield (
            f'The opinion of {agent.name} depends on "{varying[0]}" alone, so it gives that column away to the '
            "aggregator almost exactly."
        )
    elif combinations <= min(FEW_COMBINATIONS, len(rows) / 2):
        yield (
            f"The columns of {agent.name} have only {combinations} combinations of values, so its opinion tells "
            "the aggregator which of them each row has."
        )
    elif alone.max() >= NOTABLE_SHARE:
        yield (
            f'In {alone.max():.0%} of the rows {agent.name} has only "{varying[alone.argmax()]}" filled in, so '
            "there its opinion gives that column away to the aggregator."
        )


def _require_probabilities(snapshot: Snapshot, name: str) -> None:
    column = infer_column(snapshot.frame, name)
    cells = parse_column(snapshot.frame, column)
    if isinstance(cells, Categories) or (np.abs(cells - 0.5) > 0.5).any():
        raise InputError(f'Column "{column.name}" must hold probabilities, from 0 to 1.')
