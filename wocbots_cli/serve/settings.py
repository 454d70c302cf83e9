"""A service takes each setting from a flag, or else the environment, or else a TOML file."""

from pathlib import Path
from typing import Any

from typer import Context
from typer.core import TyperCommand

from wocbots.data.read.toml import read_toml
from wocbots.errors import InputError, did_you_mean


class ServiceCommand(TyperCommand):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for option in self.params:
            own = f"WOCBOTS_{self.name}_{_key(option.opts[0])}".upper()
            option.envvar = [own, option.envvar] if isinstance(option.envvar, str) else own


def load_settings(context: Context, path: Path | None) -> Path | None:
    """Make the file's values the defaults of the flags that they are named after."""
    if path is None:
        return None
    given = {_key(key): value for key, value in read_toml(path).items()}
    options = {_key(option.opts[0]): option for option in context.command.params}
    for key in given.keys() - options.keys():
        raise InputError(f'{path} has the unknown setting "{key}". {did_you_mean(key, options)}')
    context.default_map = {
        str(options[key].name): [value] if options[key].multiple and not isinstance(value, list) else value
        for key, value in given.items()
    }
    return path


def _key(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")
