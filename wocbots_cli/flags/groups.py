"""Flags that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from wocbots.errors import InputError
from wocbots_cli.output import is_printed

Command = Callable[..., None]

SourceArgument = Annotated[
    str, Argument(metavar="SOURCE", help="A crowd file, or an aggregator as grpc://HOST:PORT.")
]
Aggregator = Annotated[str, Argument(metavar="grpc://HOST:PORT", help="The aggregator.")]
Data = Annotated[Path, Argument(metavar="DATA", help="The table; - is standard input.")]
Certs = Annotated[
    Path | None,
    Option(
        metavar="DIR", envvar="WOCBOTS_CERTS", help="A bundle from `wocbots certs issue`, for mutual TLS."
    ),
]
Id = Annotated[str | None, Option("--id", metavar="COL", help="The column that identifies a row.")]
LabelColumn = Annotated[
    str | None, Option("--target", metavar="COL", help="The column of labels, if it has another name here.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Threshold = Annotated[float, Option(metavar="P", help="The least probability that gives the positive label.")]
Without = Annotated[
    list[str] | None, Option(metavar="AGENT|PARTY|COLUMN", help="Leave these agents out. May be repeated.")
]


def require_other_file(out: Path | None, *inputs: str | Path) -> None:
    if out and out.exists() and any(Path(each).exists() and out.samefile(each) for each in inputs):
        raise InputError(f"{out} is one of this command's inputs, and would be lost. Write to another file.")


def require_one_result(page: Path | None, as_json: bool) -> None:
    if as_json and is_printed(page):
        raise InputError("The page and the JSON can't both go to standard output. Name a file for the page.")


def flag_group(parameter: str, build: Callable[..., object]) -> Callable[[Command], Command]:
    """A decorator that shows Typer the flags of `build` in place of a command's `parameter`."""
    flags = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.name != parameter]
        shared = {each.name for each in own} & flags.keys()  # with another group, as --certs may be
        added = [each for each in flags.values() if each.name not in shared]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *added)]

        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            built = build(
                **{name: arguments[name] if name in shared else arguments.pop(name) for name in flags}
            )
            command(**{parameter: built}, **arguments)

        with_flags.__dict__["__signature__"] = inspect.Signature(parameters)
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate
