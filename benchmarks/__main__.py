"""The whole benchmark, in one run. It prints the tables of docs/reference/benchmarks.md.

python -m benchmarks [--quick] [--only PART ...] [--chart FILE]
"""

import argparse
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.accuracy.scores import score_all
from benchmarks.harness import report
from benchmarks.harness.tables import TABLES, split
from benchmarks.harness.targets import Target, accuracy_targets
from benchmarks.peers.ebm import ebm_scores
from benchmarks.peers.rivals import rivals
from benchmarks.privacy.hidden_labels import score_hidden
from benchmarks.privacy.label_costs import label_costs, most_rows
from benchmarks.privacy.matching import matching
from benchmarks.serving.aggregators import aggregators
from benchmarks.serving.features import features
from benchmarks.serving.http_api import http_api
from benchmarks.serving.postgresql import postgresql
from benchmarks.serving.scale import scale
from benchmarks.serving.served import served
from benchmarks.speed import costs, in_process, limits
from wocbots.errors import VerdictWarning
from wocbots.privacy.budget import EPSILON

PARTS = (
    "fit",
    "accuracy",
    "speed",
    "served",
    "features",
    "http",
    "aggregators",
    "postgresql",
    "matching",
    "labels",
    "rivals",
    "scale",
    "limits",
)


def fitting(quick: bool) -> list[Target]:
    taken = costs.fit_costs(
        ["default crowd", "four parties", "LightGBM"] if quick else [*costs.MODELS, costs.OWN_MODELS, "EBM"]
    )
    print(
        report.markdown(
            ["model", *taken.columns],
            ([model, f"{row.iloc[0]:.1f}", f"{row.iloc[1]:.0f}"] for model, row in taken.iterrows()),
        )
    )
    return list(costs.fit_targets(taken))


def accuracy(quick: bool, chart: Path | None) -> list[Target]:
    splits = [split(table, seed) for seed in range(1 if quick else 5) for table in TABLES]
    rows = [row for each in splits for row in score_all(each)]
    results = pd.DataFrame(
        rows
        + [{"model": "EBM", "table": each.table, "seed": each.seed, **ebm_scores(each)} for each in splits]
    )
    for score in ("auc", "log loss", "calibration error"):
        print(report.score_table(results, score))
    if chart:
        hidden = pd.DataFrame(row for each in splits for row in score_hidden(each, EPSILON))
        report.draw(pd.concat([results, hidden]), chart)
    return list(accuracy_targets(results))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--quick", action="store_true", help="one seed, with no timing of EBM, and no large inputs"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    # The timings ask about ids that nobody holds, and about one row again and again, which is drift.
    warnings.simplefilter("ignore", VerdictWarning)
    with TemporaryDirectory() as name:
        folder = Path(name)
        parts = {
            "fit": lambda: fitting(options.quick),
            "accuracy": lambda: accuracy(options.quick, options.chart),
            "speed": lambda: [
                in_process.batching(),
                *in_process.prediction(),
                *(() if options.quick else in_process.growth(folder)),
            ],
            "served": lambda: list(served(folder, 2000 if options.quick else in_process.ROWS)),
            "features": lambda: list(features(folder, 1000 if options.quick else 50_000)),
            "aggregators": lambda: list(aggregators(folder)),
            "http": lambda: list(http_api(folder)),
            "postgresql": lambda: list(postgresql(folder)),
            "matching": lambda: [] if options.quick else list(matching(folder)),
            "labels": lambda: [*label_costs(folder), *(() if options.quick else most_rows(folder))],
            "rivals": lambda: [] if options.quick else list(rivals(folder)),
            "scale": lambda: [] if options.quick else list(scale(folder)),
            "limits": lambda: [
                limits.start_of_a_wide_node(folder),
                *(() if options.quick else limits.growth(folder)),
            ],
        }
        for part in options.only:
            found = parts[part]()
            print(
                report.markdown(
                    ["", "Target", "Measured", ""], (each.cells for each in found if isinstance(each, Target))
                )
            )
            print(*(each for each in found if isinstance(each, str)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
