"""The paper's timing: 740 films through 26 agents, in-process and with a process for each agent.

    python -m benchmarks.paper.films

Exits non-zero if paper rules miss a target. The paper took 13.4 s.
"""

import sys
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness.clock import median_seconds
from benchmarks.harness.tables import read
from wocbots import Client, CrowdClassifier
from wocbots.client.local import LocalCrowd
from wocbots.launch.crowd import start_crowd
from wocbots.launch.processes import Processes

FEATURES = ("budget", "vote_count", "vote_average", "runtime", "tmdb_popularity")
AGENTS = [list(each) for size in range(2, 6) for each in combinations(FEATURES, size)]
FILMS = 740
TARGETS = 0.05, 1.0  # seconds in-process, and over gRPC


def seconds(rules: str, path: Path) -> tuple[float, float]:
    films, labels = read("movies")
    CrowdClassifier(AGENTS, rules, 0).fit(films[FILMS:], labels[FILMS:]).save(path)
    local, asked = LocalCrowd(path), films[:FILMS]
    in_process = median_seconds(lambda: local.predict(asked), 21)
    with Processes() as processes, Client(start_crowd(processes, path, port=0).address) as client:
        assert not client.predict(asked)["absent"].str.contains("answer|connect").any()
        return in_process, median_seconds(lambda: client.predict(asked), 11)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        measured = {rules: seconds(rules, Path(folder, rules)) for rules in ("paper", "deliberate")}
    print(f"| Rules | In-process | {len(AGENTS)} agent processes | Ratio |\n|---|---|---|---|")
    for rules, (local, served) in measured.items():
        print(f"| {rules} | {local * 1000:.0f} ms | {served * 1000:.0f} ms | {served / local:.0f} |")
    sys.exit(any(taken >= target for taken, target in zip(measured["paper"], TARGETS, strict=True)))
