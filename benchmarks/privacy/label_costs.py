"""What hiding ids and labels costs a training: four private parties on adult, as real processes.

python -m benchmarks.privacy.label_costs [--rows N]

Processor seconds are those of all the processes, so they hold on a busy machine. Training includes id matching.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import thread_time
from typing import NamedTuple

import numpy as np

from benchmarks.harness.clock import Cost, cost, processor_seconds
from benchmarks.harness.cores import busy_cores
from benchmarks.harness.deployment import parties, sampling_memory, train, wait_for_tags, with_ids
from benchmarks.harness.tables import read, split
from benchmarks.harness.targets import Target
from benchmarks.privacy.oprf_costs import PARTIES, id_cost
from wocbots.crowd.limits import TRAINING_ROWS
from wocbots.privacy.curve import read_points
from wocbots.privacy.encrypted_sums import LABELS_A_PIECE, LabelAdder, LabelKey, Weighting

warnings.filterwarnings("ignore", ".* a category that training never met")  # in a held-back row

ROWS = 24_420
LABELS_SUMMED = 100_000


class Training(NamedTuple):
    tagging: float  # processor seconds, which the parties spend once when they join
    cost: Cost
    matching: float  # the processor seconds of that cost which passed before any learning
    megabytes: dict[str, float]


def label_costs(folder: Path) -> Iterator[Target | str]:
    ours, in_house = trained(folder, ROWS), trained(folder, ROWS, in_house=True)
    what = (
        f"Train on adult, with matching: {ours.cost.processor:.1f} processor seconds over "
        f"{in_house.cost.processor:.1f} in-house, after {ours.tagging:.1f} for the parties to tag their ids"
    )
    yield Target(what, ours.cost.processor / in_house.cost.processor, at_most=2.5, form=".1f")
    yield _floor(ours, in_house)
    yield busy_cores(f"Encrypt and sum {LABELS_SUMMED:,} labels", _sum_labels)


def _floor(ours: Training, in_house: Training) -> str:
    """Say how much of the training the two libraries spend on work that every id and every label needs."""
    matching, key, started = ROWS * id_cost().total, LabelKey(ROWS), thread_time()
    encrypted = b"".join(key.encrypt(np.ones(LABELS_A_PIECE, int)))
    for _ in range(PARTIES):
        read_points(encrypted)
    labels = (thread_time() - started) * ROWS / LABELS_A_PIECE
    return (
        f"Matching took {ours.matching:.1f} s of that training, and `voprf` alone needs {matching:.1f}. "
        f"Learning took {ours.cost.processor - ours.matching:.1f} s, and libsecp256k1 needs {labels:.1f} just to "
        f"encrypt each label and have each party read it. Those two floors are "
        f"{(matching + labels) / in_house.cost.processor:.1f} times the whole in-house training."
    )


def most_rows(folder: Path, rows: int = TRAINING_ROWS) -> Iterator[str]:
    found = trained(folder, rows)
    yield (
        f"Four private parties train on {rows:,} rows in {found.cost.wall:.0f} s and {found.cost.processor:.0f} "
        f"processor seconds, of which {found.matching:.0f} are for matching, after {found.tagging:.0f} to tag their "
        "ids. Peak MB, with each one's workers: "
        f"{', '.join(f'{name} {peak:.0f}' for name, peak in found.megabytes.items())}."
    )


def trained(folder: Path, rows: int, in_house: bool = False) -> Training:
    features, labels = read("adult")
    drawn = features.sample(rows, replace=rows > len(features), random_state=0)
    frame = with_ids(drawn.reset_index(drop=True), labels[drawn.index])
    with (
        parties(folder, frame, split("adult", 0).parties, in_house) as cluster,
        sampling_memory(cluster) as megabytes,
    ):
        tagging = 0 if in_house else wait_for_tags(cluster)
        # Rows that were drawn twice would be refused as repeats of one customer.
        options = {"group": "id"} if rows > len(features) else {}
        steps, before = {}, processor_seconds()

        def note(step: str) -> None:
            if not step.startswith("Matching ids"):
                steps[step] = processor_seconds() - before

        taken = cost(lambda: train(cluster, frame, progress=note, **options).close())
        return Training(tagging, taken, min(steps.values()), megabytes)


def _sum_labels() -> None:
    """Encrypt the labels, and take twenty sums that each depend on 64 cells, as a second thought's do."""
    random, key = np.random.default_rng(0), LabelKey(LABELS_SUMMED)
    labels = b"".join(key.encrypt(random.integers(2, size=LABELS_SUMMED)))
    weightings = [
        Weighting(random.integers(64, size=LABELS_SUMMED), random.integers(-20, 20, (64, 1)))
        for _ in range(20)
    ]
    LabelAdder(key.public)(labels, weightings, np.zeros(len(weightings), int))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=TRAINING_ROWS)
    with TemporaryDirectory() as folder:
        print(*most_rows(Path(folder), parser.parse_args().rows))


if __name__ == "__main__":
    main()
