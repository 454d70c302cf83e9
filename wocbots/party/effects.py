"""The effects of a party's own columns, from its stored models. Nothing is sent, and its table is not read."""

from contextlib import closing
from dataclasses import replace

from wocbots.crowd.explain.effects import EffectsReport, party_effects
from wocbots.errors import InputError, StateError, did_you_mean
from wocbots.learners.external.models import unpack_external
from wocbots.store.location import Location
from wocbots.store.party.store import PartyStore

VERSIONS_NAMED = 5


def stored_effects(state: Location, version: str | None = None) -> EffectsReport:
    """Return the effects under one version of the party's models, or else under the newest."""
    with closing(PartyStore(state, read_only=True)) as store:
        keys = store.model_keys()
        if not (versions := list(dict.fromkeys(each for _, each in reversed(keys)))):
            raise StateError(f"{state} holds no model yet. The party gets one when the aggregator trains it.")
        if (version := version or versions[0]) not in versions:
            raise InputError(f'{state} has no model "{version}". {did_you_mean(version, versions)}')
        chosen = [key for key in keys if key[1] == version]
        stored = store.models([agent for agent, _ in chosen])
        external = (
            unpack_external(store.external(chosen[0])) if chosen[0] in store.keys_with_external() else None
        )
    report = party_effects({key[0]: stored[key] for key in chosen}, external)
    others = ", ".join([each for each in versions if each != version][:VERSIONS_NAMED])
    note = f"For another training or question, give --version. The newest others are {others}."
    return replace(
        report,
        subject=f"{report.subject} (version {version})",
        notes=(*report.notes, note) if others else report.notes,
    )
