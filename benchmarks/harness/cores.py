"""Whether some work keeps all of the cores busy."""

import subprocess
import sys
from collections.abc import Callable

from benchmarks.harness.clock import cost
from benchmarks.harness.targets import Target
from wocbots.cores import usable_cores

SPIN = "import time\nend = time.time() + 3\nwhile time.time() < end: pass"


def busy_cores(what: str, work: Callable[[], object]) -> Target:
    """Processes that only spin show how much of its cores a shared machine has to give."""
    ours, most = (taken.processor / taken.wall / usable_cores() for taken in map(cost, (work, _spin)))
    what = f"{what}: share of {usable_cores()} cores that are busy, where spinning processes get {most:.2f}"
    return Target(what, ours, 0.75, form=".2f")


def _spin() -> None:
    for process in [subprocess.Popen([sys.executable, "-c", SPIN]) for _ in range(usable_cores())]:
        process.wait()
