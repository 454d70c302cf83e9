"""Taking category names out of what was learned, since a name such as an address may be personal data."""

from collections.abc import Callable
from dataclasses import replace

from wocbots.crowd.agent import Model
from wocbots.data.checks.drift import Profile
from wocbots.data.columns.column import Column
from wocbots.data.columns.encoding import CategoryEncoder

ERASED = "(ERASED)"  # No cell matches it, since cells are read in lower case.

MayStay = Callable[[Column, str], bool]  # says whether a name of a column may be kept


def model_without_names(model: Model, may_stay: MayStay) -> Model:
    """Return the model with `ERASED` for each name that must go, or the same object if none must.

    The other names keep their places, so the model's opinion changes only on rows that have an erased name.
    """
    changed = {}
    for column in model.columns:
        if isinstance(encoder := model.encoders[column.name], CategoryEncoder):
            common, rare = (
                tuple(name if name in ("", ERASED) or may_stay(column, name) else ERASED for name in names)
                for names in (encoder.common, encoder.rare)
            )
            if (common, rare) != (encoder.common, encoder.rare):
                changed[column.name] = replace(encoder, common=common, rare=rare)
    return replace(model, encoders={**model.encoders, **changed}) if changed else model


def profile_without_names(profile: Profile, column: Column, may_stay: MayStay) -> Profile:
    """Return a column's distribution with one share for all the names that must go."""
    shares: dict[str, float] = {}
    for name, share in profile.shares.items():
        kept = name if name != ERASED and may_stay(column, name) else ERASED
        shares[kept] = shares.get(kept, 0) + share
    return replace(profile, shares=shares)
