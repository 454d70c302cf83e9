"""Setting a party up from its file, with every mistake found before it joins."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from wocbots.access import Identity
from wocbots.casting import CrowdSpec, PlannedAgents, Role, plan_agents
from wocbots.data.cells import Categories
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse
from wocbots.data.ids.near_misses import rounding_note
from wocbots.data.spelling import fold
from wocbots.errors import InputError
from wocbots.learners.external.models import find_classifier, fit_sklearn, read_probabilities
from wocbots.learners.networks.job import Trainer
from wocbots.learners.networks.learner import ExternalTrainer
from wocbots.party.data.file import PartyFile
from wocbots.party.data.last_good_copy import LastGoodCopy
from wocbots.party.data.snapshot import Snapshot
from wocbots.party.data.sources import PartyData, Source
from wocbots.party.party import Party
from wocbots.party.terms import Terms
from wocbots.store.sqlite.steady_clock import THIS_MACHINE, Machine

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExternalSource:
    """Where first opinions come from, if not from the agent's own network."""

    model: str | None = None
    probability: str | None = None

    def trainer(self) -> ExternalTrainer | None:
        if self.probability:
            return read_probabilities
        return partial(fit_sklearn, find_classifier(self.model)) if self.model else None


def party_name(given: Sequence[str], identity: Identity | None, source: Source) -> str:
    names = {*given, *([identity.name] if identity else [])} or {source.name}
    if len(names) > 1:
        raise InputError(
            f"A party has one name, which with --certs is its certificate's, but got {sorted(names)}."
        )
    if not (name := names.pop()) or "/" in name:
        raise InputError(f"\"{name}\" can't be a party's name. Give one without a slash, with --name.")
    return name


def set_up_party(
    name: str,
    data: PartyData,
    spec: CrowdSpec | None,
    external: ExternalSource,
    state: Path,
    trainer: Callable[[], Trainer],
    terms: Terms,
    machine: Machine = THIS_MACHINE,
) -> Party:
    spec = spec or CrowdSpec()
    if external.probability:
        if external.model or spec.roles or spec.count:
            raise InputError(
                "--probability names the agent's one column, so it goes with no --model or --agent."
            )
        spec = replace(spec, roles=[Role([external.probability])])
    model_file = _model_file(state, name)
    file = PartyFile(data, LastGoodCopy.beside(model_file), partial(_is_shared, spec))
    chosen = _plan(file.snapshot, replace(spec, count=spec.count or 1))
    if external.model and len(chosen.agents) > 1:
        raise InputError("--model makes one agent. Start another node for any other.")
    if external.probability:
        _require_probabilities(file.snapshot, external.probability)
    readings = {each.name: "decided at training" if data.dating else each.reading for each in chosen.columns}
    log.info("file read", extra={"columns": readings, "left_out": chosen.left_out})
    if rounded := rounding_note(file.snapshot.ids, "this party"):
        log.warning("ids look rounded", extra={"reason": rounded})
    agents = [
        replace(agent, name=f"{name}/{agent.name}" if len(chosen.agents) > 1 else name, party=name)
        for agent in chosen.agents
    ]
    withheld = set(file.snapshot.frame.columns) - {*(each.name for each in chosen.columns), *chosen.left_out}
    party = Party(agents, file, model_file, trainer, external.trainer(), withheld, terms, machine)
    newest = {agent: model for (agent, _), model in party.models.items()}
    file.watch({column: None for model in newest.values() for column in model.columns})
    return party


def _is_shared(spec: CrowdSpec, header: str) -> bool:
    named = [str(name) for role in spec.roles for name in role.columns]
    return fold(header) not in map(fold, spec.ignore) and (not named or fold(header) in map(fold, named))


def _plan(snapshot: Snapshot, spec: CrowdSpec) -> PlannedAgents:
    """Plan who reads what. With dated rows the headers alone decide, since any row may be later than a training's."""
    if snapshot.dating:
        return plan_agents(snapshot.frame.iloc[:0], spec, snapshot.key_columns, keep_all=True)
    return plan_agents(snapshot.frame, spec, snapshot.key_columns)


def _require_probabilities(snapshot: Snapshot, column: str) -> None:
    columns, _ = choose_columns(snapshot.frame, [column], keep_all=True)
    ((name, cells),) = parse(snapshot.frame, columns).items()
    if isinstance(cells, Categories) or (np.abs(cells - 0.5) > 0.5).any():
        raise InputError(f'Column "{name}" must hold probabilities, from 0 to 1.')


def _model_file(state: Path, name: str) -> Path:
    try:
        state.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=state).close()
    except OSError as error:
        raise InputError(
            f"Can't keep models in {state}: {error.strerror}. Give --state a folder that can be written."
        ) from error
    return state / f"{name}.models"
