"""Flags that are declared once for many commands, and that reach a command as one value."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any

Command = Callable[..., None]


class FlagGroup:
    """Marks a command's parameter as what `build` returns. The parameters of `build` are the group's flags.

    Reading = Annotated[ReadOptions, FlagGroup(_options)]
    """

    def __init__(self, build: Callable[..., object], without: Collection[str] = ()) -> None:
        self.build = build
        parameters = inspect.signature(build).parameters
        self.flags = {name: each for name, each in parameters.items() if name not in without}


def with_flag_groups(command: Command) -> Command:
    """Return the command as Typer must see it, with each group's flags in the place of its parameter."""
    own = inspect.signature(command).parameters
    groups: dict[str, FlagGroup] = {}
    flags: dict[str, inspect.Parameter] = {}  # by name, since two groups may share a flag, such as --certs
    for name, parameter in own.items():
        mark = getattr(parameter.annotation, "__metadata__", [None])[0]
        if isinstance(mark, FlagGroup):
            groups[name] = mark
            flags |= mark.flags
        else:
            flags[name] = parameter

    @wraps(command)
    def run(**given: Any) -> None:
        built = {
            name: each.build(**{flag: given[flag] for flag in each.flags}) for name, each in groups.items()
        }
        command(**{name: built[name] if name in groups else given[name] for name in own})

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in flags.values()]
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
