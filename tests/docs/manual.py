"""The manual's pages, and the fenced blocks in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
RUNNABLE = {"sh", "python", "sql"}


def blocks(page):
    """Return the language and the text of each fenced block of a page of docs/."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)


def commands_in(block):
    return block.replace("\\\n", "").splitlines()


def has_commands(page):
    return bool(RUNNABLE & dict(blocks(page)).keys())
