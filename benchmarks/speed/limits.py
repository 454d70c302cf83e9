"""Whether the stated limits can be reached, with time and memory that grow no faster than the job.

python -m benchmarks.speed.limits [--only JOB ...] [--share S]
"""

import argparse
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep

import numpy as np
import pandas as pd

from benchmarks.harness import report
from benchmarks.harness.clock import cost
from benchmarks.harness.deployment import parties, with_ids
from benchmarks.harness.targets import Target
from benchmarks.speed.costs import peak_megabytes
from tests.consortium import Consortium
from wocbots import CrowdClassifier
from wocbots.casting import CrowdSpec
from wocbots.crowd.limits import AGENTS_A_PARTY, QUESTIONS
from wocbots.data.limits import MAX_BYTES, MAX_CATEGORIES, MAX_CELLS, MAX_COLUMNS
from wocbots.party.terms import Terms

ROWS, ROWS_AT_START = 300, 1000
NAMES = list("abcdef")


def wide_table(columns: int, rows: int = ROWS) -> pd.DataFrame:
    """Half of the columns are fractions, a quarter counts and a quarter categories. The first gives the outcome."""
    random = np.random.default_rng(0)
    kinds = (
        *[lambda: random.normal(size=rows).round(4)] * 2,
        lambda: random.integers(1000, size=rows),
        lambda: random.choice(NAMES, rows),
    )
    frame = pd.DataFrame({f"c{number}": kinds[number % 4]() for number in range(columns)})
    return with_ids(frame, (2 * frame["c0"] + random.logistic(size=rows) > 0).to_numpy(int))


def start_of_a_wide_node(folder: Path) -> Target:
    def seconds_to_join(columns: int) -> float:
        frame = wide_table(columns, ROWS_AT_START)
        with parties(folder, frame, [frame.columns.drop(["id", "outcome"])]) as cluster:
            return cluster.seconds_to_join["party-1"]

    before, wide, after = map(seconds_to_join, (2, 1000, 2))
    narrow = (before + after) / 2
    what = f"Start a node with 1,000 columns over one with 2: {wide:.1f} processor seconds over {narrow:.1f}"
    return Target(what, wide / narrow, at_most=3, form=".1f")


def _served(
    folder: Path,
    frame: pd.DataFrame,
    in_house: bool = False,
    spec: CrowdSpec | None = None,
    questions: int = 1,
) -> Callable[[], None]:
    """Return a job in which one party joins, is trained on each question, and is asked it."""
    consortium = Consortium(folder)
    frame.drop(columns="outcome").to_csv(consortium.file_of("party"), index=False)

    def job() -> None:
        with consortium:
            consortium.serve_aggregator(["party"] if in_house else [], max_epsilon=1e9)
            consortium.serve_party("party", spec, terms=Terms(trainings_a_month=QUESTIONS))
            for number in range(questions):
                client = consortium.client(question=f"question-{number}")
                labels = frame[["id"]].assign(**{(target := f"outcome {number}"): frame["outcome"]})
                client.train(labels, target=target, id_column="id")
                assert client.predict(frame[["id"]][:ROWS])["probability"].notna().all()

    return job


def _fitted(frame: pd.DataFrame) -> Callable[[], object]:
    rows = frame.drop(columns=["id", "outcome"])
    return lambda: CrowdClassifier(random_state=0).fit(rows, frame["outcome"]).predict_proba(rows)


def _categories(count: int) -> pd.DataFrame:
    frame = wide_table(1, 3 * count)
    return frame.assign(place=[f"place {row % count}" for row in range(len(frame))])


def _read(
    folder: Path, cells: int = MAX_CELLS, size: int = MAX_BYTES, padding: int = 0
) -> Callable[[], None]:
    """Return a job in which a node reads a file of 100 columns, up to so many cells or bytes.

    The rows repeat, but for their ids. The names of categories have `padding` more characters.
    """
    consortium, rows = Consortium(folder), wide_table(99, 10_000).drop(columns="outcome")
    rows = rows.replace({name: name + "x" * padding for name in NAMES}).assign(id="PART-" + rows["id"])
    header, _, lines = rows.to_csv(index=False).partition("\n")
    parts = min(cells // rows.size, (size - len(header) - 1) // len(lines))
    with consortium.file_of("party").open("w") as file:
        print(header, file=file)
        file.writelines(lines.replace("PART", f"{part:04}") for part in range(parts))

    def job() -> None:
        with consortium:
            node = consortium.serve_party("party")
            while not node.heartbeat().data.digest:  # which is the last work of its start
                sleep(0.1)

    return job


# Each has its limit, and a function that prepares a job of some size.
JOBS: dict[str, tuple[int, Callable[[Path, int], Callable[[], object]]]] = {
    "columns of a private party": (MAX_COLUMNS, lambda folder, size: _served(folder, wide_table(size - 1))),
    "columns of an in-house party": (
        MAX_COLUMNS,
        lambda folder, size: _served(folder, wide_table(size - 1), True),
    ),
    "columns of one table": (MAX_COLUMNS, lambda folder, size: _fitted(wide_table(size))),
    "categories in a column": (MAX_CATEGORIES, lambda folder, size: _fitted(_categories(size))),
    "agents of a private party": (
        AGENTS_A_PARTY,
        lambda folder, size: _served(folder, wide_table(20, 1000), spec=CrowdSpec(count=size)),
    ),
    "questions": (QUESTIONS, lambda folder, size: _served(folder, wide_table(4), questions=size)),
    "cells in a party's file": (MAX_CELLS, _read),
    "bytes in a party's file": (MAX_BYTES, lambda folder, size: _read(folder, size=size, padding=200)),
}


def growth(folder: Path, jobs: Iterable[str] = JOBS, share: float = 1) -> Iterator[Target]:
    """Run each job at this share of its limit and at a tenth of that, each time in a new process."""
    for job in jobs:
        big = round(JOBS[job][0] * share)
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            (short, little), (long, much) = pool.map(partial(_measured, job, folder), (big // 10, big))
        most = 1.2 * big / (big // 10)
        what = f"{big:,} {job} over {big // 10:,}: {long:.1f} processor seconds over {short:.1f}"
        yield Target(what, long / short, at_most=round(most), form=".1f")
        yield Target(
            f"... and {much:.0f} MB over {little:.0f}", much / little, at_most=round(most), form=".1f"
        )


def _measured(job: str, folder: Path, size: int) -> tuple[float, float]:
    warnings.simplefilter("ignore")
    with TemporaryDirectory(dir=folder) as own:
        seconds = cost(JOBS[job][1](Path(own), size)).processor
    return seconds, peak_megabytes(Path("/proc/self/status").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--share", type=float, default=1, help="of each limit, for a quicker run")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        found = growth(Path(folder), options.only, options.share)
        print(report.markdown(["", "Target", "Measured", ""], (each.cells for each in found)))


if __name__ == "__main__":
    main()
