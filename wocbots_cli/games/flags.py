"""What the game's commands take: a study file, and a TOML file of settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from wocbots.games.rules.settings import StudySettings

StudyFile = Annotated[Path, Argument(metavar="STORE", help="The study file of `wocbots serve game`.")]
CsvOut = Annotated[Path | None, Option(metavar="FILE", help="The CSV to write; else standard output.")]


def read_settings(path: Path) -> "StudySettings":
    from wocbots.data.read.toml import read_toml
    from wocbots.games.rules.settings import parse_settings

    return parse_settings(read_toml(path), str(path))
