"""What the game's commands take: a study file, and a TOML file of settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from wocbots.games.rules.settings import StudySettings

StudyFile = Annotated[Path, Argument(metavar="STORE", help="The study file of `wocbots serve game`.")]
CsvOut = Annotated[Path | None, Option(metavar="FILE", help="The CSV to write; else standard output.")]


def read_settings(path: Path) -> "StudySettings":
    from wocbots.games.rules.settings import parse_settings
    from wocbots.tables.toml import read_toml

    return parse_settings(read_toml(path), str(path))
