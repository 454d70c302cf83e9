"""The one place where a crowd's rules are chosen. A package adds its own as an entry point of `wocbots.rules`."""

from functools import cache
from importlib.metadata import entry_points

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules import Rules
from wocbots.crowd.rules.deliberate.rules import DeliberateRules
from wocbots.crowd.rules.paper.rules import PaperRules
from wocbots.errors import InputError, did_you_mean

BUILT_IN: dict[str, Rules] = {"deliberate": DeliberateRules(), "paper": PaperRules()}


def rules_of(crowd: Crowd) -> Rules:
    return rules_named(crowd.settings.rules)


@cache
def rules_named(name: str) -> Rules:
    if name in BUILT_IN:
        return BUILT_IN[name]
    installed = entry_points(group="wocbots.rules")
    if name not in installed.names:
        known = [*BUILT_IN, *installed.names]
        raise InputError(f'"{name}" is not a choice of rules. {did_you_mean(str(name), known)}')
    return installed[name].load()()
