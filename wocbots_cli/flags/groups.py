"""Giving a command a group of flags that is declared once."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any

Command = Callable[..., None]


def flag_group(
    parameter: str, build: Callable[..., object], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Return a decorator that shows Typer the flags of `build` in place of a command's `parameter`."""
    flags = {name: each for name, each in inspect.signature(build).parameters.items() if name not in without}

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.name != parameter]
        # Another group may have the same flag, such as --certs.
        shared = {each.name for each in own} & flags.keys()
        added = [each for each in flags.values() if each.name not in shared]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *added)]

        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            given = {name: arguments[name] if name in shared else arguments.pop(name) for name in flags}
            command(**{parameter: build(**given)}, **arguments)

        with_flags.__dict__["__signature__"] = inspect.Signature(parameters)
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate
