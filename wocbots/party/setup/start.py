"""Setting a party up from its file, with every mistake found before it joins."""

import logging
from collections.abc import Callable, Sequence

from wocbots.access import Identity
from wocbots.casting import CrowdSpec
from wocbots.errors import InputError
from wocbots.learners.networks.job import Trainer
from wocbots.party.data.file import PartyFile
from wocbots.party.data.last_good_copy import LastGoodCopy
from wocbots.party.data.sources import PartyData, Source
from wocbots.party.party import Party
from wocbots.party.setup.plan import ExternalSource as ExternalSource
from wocbots.party.setup.plan import plan_party, protecting, sharing
from wocbots.party.state import make_model_file, prepare_state
from wocbots.party.terms import Terms
from wocbots.store.location import Location
from wocbots.store.steady_clock import THIS_MACHINE, Machine

log = logging.getLogger(__name__)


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
    state: Location,
    trainer: Callable[[], Trainer],
    terms: Terms,
    machine: Machine = THIS_MACHINE,
) -> Party:
    spec, location = external.applied_to(spec), prepare_state(state, name)
    file = PartyFile(data, LastGoodCopy(location), sharing(spec), protecting(spec))
    chosen = (plan := plan_party(name, file.snapshot, spec, external)).chosen
    readings = {each.name: "decided at training" if data.dating else each.reading for each in chosen.columns}
    log.info("file read", extra={"columns": readings, "left_out": chosen.left_out})
    for warning in plan.warnings:
        log.warning("check the table", extra={"reason": warning})
    outside_trainer = external.trainer()
    make_model_file(location)
    party = Party(chosen.agents, file, location, trainer, outside_trainer, terms, machine)
    newest = {agent: model for (agent, _), model in party.models.items()}
    for agent in (each for each in chosen.agents if each.name in newest):
        for column in agent.directions:
            if newest[agent.name].constraints.get(column) != agent.constraints[column]:
                log.warning("not monotonic until `wocbots train --all`", extra={"column": column})
    file.guard.watch({column: None for model in newest.values() for column in model.columns})
    return party
