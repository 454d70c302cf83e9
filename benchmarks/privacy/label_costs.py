"""What hiding labels costs in time: four parties on adult, as real processes, beside the same parties in-house.

python -m benchmarks.privacy.label_costs [--rows N ...]

Times are the CPU seconds of all five processes, so they hold on a busy machine. Training includes id matching.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.harness import report
from benchmarks.harness.deployment import train, with_ids
from benchmarks.harness.tables import PARTIES, read
from tests.cluster import Cluster

warnings.filterwarnings("ignore", ".* a category that training never met")  # in a held-back row

NAMES = [f"party-{number}" for number in range(1, PARTIES + 1)]


def cpu_seconds(cluster: Cluster, work: Callable[[], object]) -> float:
    def so_far() -> float:
        return sum(sum(psutil.Process(each.process.pid).cpu_times()[:4]) for each in cluster.running.values())

    before = so_far()
    work()
    return so_far() - before


def costs(rows: int, in_house: bool) -> tuple[float, float]:
    """Of training on so many rows, and of predicting them five times."""
    features, labels = read("adult")
    drawn = features.sample(rows, replace=rows > len(features), random_state=0)
    frame = with_ids(drawn.reset_index(drop=True), labels[drawn.index])
    with TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        cluster.serve_aggregator(*(f"--in-house={name}" for name in NAMES if in_house))
        for first, name in enumerate(NAMES):
            frame[["id", *features.columns[first::PARTIES]]].to_csv(cluster.file_of(name), index=False)
            cluster.serve_party(name)
        cluster.wait_for(*NAMES)
        training = cpu_seconds(cluster, lambda: train(cluster, frame).close())
        with cluster.client() as client:
            return training, cpu_seconds(cluster, lambda: [client.predict(frame[["id"]]) for _ in range(5)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", nargs="+", type=int, default=[24_420, 244_200])
    sizes = parser.parse_args().rows
    runs = [("in-house", sizes[0]), *(("hidden labels", rows) for rows in sizes)]
    found = (
        [kind, f"{rows:,}", *(f"{each:.2f}" for each in costs(rows, kind == "in-house"))]
        for kind, rows in runs
    )
    print(report.markdown(["parties", "rows", "training", "five predictions"], found))


if __name__ == "__main__":
    main()
