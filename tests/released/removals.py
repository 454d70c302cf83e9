"""The released names that may be gone: those that CHANGELOG.md gives, in backticks, under a heading "Removed"."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHANGELOG = (ROOT / "CHANGELOG.md").read_text()


def is_removed(name, changelog=CHANGELOG):
    """Say whether the changelog gives exactly this name. A leading `wocbots` is optional."""
    sections = re.findall(r"^#+ Removed\n(.*?)(?=^#|\Z)", changelog, re.MULTILINE | re.DOTALL)
    return _short(name) in {_short(each) for each in re.findall(r"`([^`]+)`", "".join(sections))}


def _short(name):
    return re.sub(r"^wocbots[ .]", "", " ".join(name.split()))
