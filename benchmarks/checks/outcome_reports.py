"""How often honest reports of outcomes are held back, and how often faulty ones are.

    OMP_NUM_THREADS=1 python -m benchmarks.checks.outcome_reports [--seeds 2]

Four agents learn each table's training rows, and decide its test rows. The outcomes then come in several ways.
"""

import argparse
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness.tables import TABLES, Split, split
from wocbots import CrowdClassifier
from wocbots.client.local import LocalCrowd
from wocbots.crowd.answers import Batch
from wocbots.crowd.tally import tally
from wocbots.data.columns.parsing import parse
from wocbots.store import at_rest
from wocbots.store.crowd.decisions import Origin

Reports = list[pd.DataFrame]


def in_parts(rows: pd.DataFrame, parts: int) -> Reports:
    return [rows.iloc[part] for part in np.array_split(np.arange(len(rows)), parts)]


def sequences(rows: pd.DataFrame, probability: np.ndarray) -> Iterator[tuple[str, Reports]]:
    yield "honest: all at once", [rows]
    yield "honest: sorted by label", [rows.sort_values("outcome")]
    yield "honest: twelve monthly reports", in_parts(rows, 12)
    yield "honest: a random third, in four reports", in_parts(rows.sample(frac=1 / 3, random_state=0), 4)
    yield (
        "honest: only the safer half, in four reports",
        in_parts(rows[probability < np.median(probability)], 4),
    )
    yield "honest: only the riskiest fifth", [rows[probability > np.quantile(probability, 0.8)]]
    yield "honest: thirty, one at a time", in_parts(rows[:30], 30)
    yield "faulty: only the positives", [rows[rows.outcome == 1]]
    yield "faulty: only the negatives", [rows[rows.outcome == 0]]
    yield "faulty: swapped labels", [rows.assign(outcome=1 - rows.outcome)]


def held_sequences(data: Split, folder: Path) -> Iterator[tuple[str, bool]]:
    decided, copy = folder / f"{data.table}-{data.seed}.crowd", folder / "copy.crowd"
    fitted = CrowdClassifier(data.parties, random_state=data.seed)
    fitted.fit(data.train, pd.Series(data.train_labels, name="outcome")).save(decided)
    rows = pd.DataFrame({"id": np.arange(len(data.test)).astype(str), "outcome": data.test_labels})
    transcript = fitted._runner.hold_round(
        Batch(len(rows), (), parse(data.test, fitted.crowd_.schema.columns))
    )
    probability = tally(fitted.crowd_, transcript).verdicts.probability
    with at_rest.writing(decided) as file, file.transaction():
        file.decisions.add(1, rows.id.tolist(), transcript, probability, Origin("benchmark"))
    for name, reports in sequences(rows, probability):
        crowd = LocalCrowd(shutil.copyfile(decided, copy))
        yield name, any(crowd.report_outcomes(each, id_column="id").held for each in reports)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    seeds, held = range(10, 10 + parser.parse_args().seeds), Counter[str]()
    with TemporaryDirectory() as folder:
        for data in (split(table, seed) for table in TABLES for seed in seeds):
            held.update(dict(held_sequences(data, Path(folder))))
    for name, count in held.items():
        print(f"{name:48} held in {count} of {len(TABLES) * len(seeds)}")


if __name__ == "__main__":
    main()
