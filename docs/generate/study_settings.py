"""The reference for a study's settings, from their model."""

import json
from inspect import getdoc
from typing import get_args

from docs.generate.markdown import prose, table
from wocbots.games.rules.settings import SettingsSection, StudySettings


def page():
    yield "# A study's settings"
    yield prose(getdoc(StudySettings))
    yield table(("Setting", "Default", "Meaning"), list(settings(StudySettings)))


def settings(section, prefix=""):
    for name, field in section.model_fields.items():
        inner = (get_args(field.annotation) or [field.annotation])[0]
        if isinstance(inner, type) and issubclass(inner, SettingsSection):
            yield from settings(inner, f"{name}.")
        else:
            has_default = not field.is_required() and field.default not in (None, {})
            default = f"`{json.dumps(field.default, default=float)}`" if has_default else ""
            yield f"`{prefix}{name}`", default, prose(field.description)
