"""The one place where a crowd's rules are chosen. A package adds its own as an entry point of `wocbots.rules`."""

from functools import cache
from importlib.metadata import entry_points

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules import LOG_ODDS, Rules, Unit
from wocbots.crowd.rules.deliberate.rules import DeliberateRules
from wocbots.crowd.rules.paper.rules import PaperRules
from wocbots.crowd.rules.paper.votes import VOTES
from wocbots.errors import InputError, did_you_mean

BUILT_IN: dict[str, Rules] = {"deliberate": DeliberateRules(), "paper": PaperRules()}
UNITS = {each.name: each for each in (LOG_ODDS, VOTES)}


def unit_named(name: str) -> Unit:
    """Return the unit of that name. A package's own is shown as log-odds are, so a client needs no package."""
    return UNITS.get(name, LOG_ODDS)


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
