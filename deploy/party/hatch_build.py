"""Fills in the small install's pyproject.toml from the one at the root, so that nothing is written twice."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[2]
FULL = tomllib.loads((ROOT / "pyproject.toml").read_text())


class Metadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata.update({key: FULL["project"][key] for key in metadata["dynamic"]})
        wanted = self.config["requirements"]
        metadata["dependencies"] = [
            each for each in metadata["dependencies"] if Requirement(each).name in wanted
        ]


class Packages(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Add the packages that are there. The image asks for the requirements before it has any."""
        packages = (ROOT / each for each in FULL["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
        build_data["force_include"] |= {str(each): each.name for each in packages if each.exists()}
