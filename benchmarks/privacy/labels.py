"""Four parties with hidden labels, on the benchmark's tables.

python -m benchmarks.privacy.labels [--epsilon E ...] [--tables T ...] [--seeds N] [--repeats N]
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from math import ceil

import numpy as np
import pandas as pd

from benchmarks.harness import report
from benchmarks.harness.tables import TABLES, folds, read, split
from benchmarks.harness.targets import Target
from benchmarks.privacy.hidden_labels import NO_NOISE, HiddenCrowd, model_name, score_hidden
from wocbots.privacy.budget import EPSILON

# A table of 1,000 rows or fewer is cross-validated so many times, and a bigger one less often. On a single split of
# a small one, chance alone sets training rows' ROC AUC further from new ones' than the attack does.
MOST_REPEATS = 100
SCORES = "auc", "calibration error", "attack"


def measure(table: str, epsilon: float, seeds: int, most_repeats: int) -> list[dict[str, object]]:
    gains, audits, repeats = [], [], most_repeats * min(1000 / len(read(table)[1]), 1) ** 2
    for each in folds(table, ceil(repeats if epsilon == EPSILON else repeats / 10)):
        gains.append((crowd := HiddenCrowd(each, epsilon)).gains())
        audits += audited(crowd) if epsilon == EPSILON else ()
    attack = {"model": model_name(epsilon), "table": table, "attack": np.mean(gains, axis=0).max()}
    scored = (row for seed in range(seeds) for row in score_hidden(split(table, seed), epsilon))
    return [*scored, attack, *audits]


def audited(crowd: HiddenCrowd) -> Iterator[dict[str, object]]:
    yield {"audit": "all honest", "right": not crowd.suspended()}
    for name in (agent.name for agent in crowd.crowd.agents):
        yield {"audit": "all honest, one away", "right": not crowd.suspended(name)}
        yield {"audit": "one liar", "right": crowd.suspended(liar=name) == {name}}


def targets(results: pd.DataFrame) -> Iterator[Target]:
    means = results[results["model"] == model_name(EPSILON)].groupby("table")[["auc", "attack"]].mean()
    yield Target("Hidden labels, mean ROC AUC", means["auc"].mean(), 0.882, form=".4f")
    yield Target(
        "An attack's ROC AUC on training rows, less on new ones", means["attack"].mean(), at_most=0.03
    )
    yield Target("... on its best table", means["attack"].max(), at_most=0.03)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--epsilon", nargs="+", type=float, default=[1, EPSILON, 8, NO_NOISE])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=MOST_REPEATS)
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        jobs = [
            pool.submit(measure, *each, options.seeds, options.repeats)
            for each in product(options.tables, options.epsilon)
        ]
    results = pd.DataFrame(row for job in jobs for row in job.result())
    for score in SCORES:
        means = results.pivot_table(score, "model", "table", sort=False)[options.tables]
        rows = ([model, *(f"{each:.4f}" for each in (*row, row.mean()))] for model, row in means.iterrows())
        print(report.markdown([score, *options.tables, "mean"], rows))
    if EPSILON in options.epsilon and {*options.tables} == {*TABLES}:
        print(report.markdown(["", "Target", "Measured", ""], (each.cells for each in targets(results))))
        for audit, right in results.groupby("audit")["right"]:
            print(f"Audits with {audit}: {right.sum():,} of {len(right):,} suspended just whom they should.")


if __name__ == "__main__":
    main()
