"""The commands of the guides that need Docker or Kubernetes, and a terminal to type them in.

Each `sh` block of those pages has a name here. tests/docs/test_writing.py checks that some test uses each name.
"""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from tests.deploy.hosts import run
from tests.docs.manual import blocks, commands_in

PAGES = []


def blocks_of(page):
    """Return the list of commands in each `sh` block of the page."""
    PAGES.append(page)
    return [commands_in(block) for language, block in blocks(page) if language == "sh"]


START_AND_ASK, PRINT_TOKEN, REMOVE_SHOP, BACK_UP, RESTORE = blocks_of("guides/deploying/compose.md")
REQUEST, PUBLISH_AND_SIGN, SPAWN, TRAIN_NEWCOMER = blocks_of("guides/deploying/spawn.md")
DEPLOY_STACK, TRAIN_STACK = blocks_of("guides/deploying/swarm.md")
BUILD, SECRETS, INSTALL, FORWARD, TRAIN, UPGRADE = blocks_of("guides/deploying/kubernetes.md")


@dataclass
class Terminal:
    """Runs commands as they are written, in a folder."""

    folder: Path
    env: dict = field(default_factory=dict)

    def __call__(self, *commands, places=None):
        """`places` gives the tests' own for each address, name or path that the page makes up."""
        script = "\n".join(commands)
        for theirs, ours in (places or {}).items():
            script = script.replace(theirs, str(ours))
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        return run("bash", "-ec", script, cwd=self.folder, env={"PATH": path} | self.env, input=b"")
