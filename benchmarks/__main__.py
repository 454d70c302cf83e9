"""The whole benchmark, in one run. It prints the tables of docs/reference/benchmarks.md.

python -m benchmarks [--quick] [--only PART ...] [--chart FILE]
"""

import argparse
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import pandas as pd

from benchmarks.accuracy.scores import score_all
from benchmarks.harness import report
from benchmarks.harness.tables import TABLES, split
from benchmarks.harness.targets import Target, accuracy_targets
from benchmarks.peers.ebm import ebm_scores
from benchmarks.peers.rivals import rivals
from benchmarks.privacy.hidden_labels import score_hidden
from benchmarks.privacy.label_costs import label_costs, most_rows
from benchmarks.privacy.matching import matching, restart
from benchmarks.serving import scale
from benchmarks.serving.aggregators import aggregators
from benchmarks.serving.features import features
from benchmarks.serving.http_api import http_api
from benchmarks.serving.postgresql import postgresql
from benchmarks.serving.served import served
from benchmarks.speed import costs, in_process, limits
from wocbots.errors import VerdictWarning
from wocbots.privacy.budget import EPSILON

Part = Callable[[], Iterable[Target | str]]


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


def parts(folder: Path, quick: bool, chart: Path | None) -> dict[str, Part]:
    """Return each part by its name. The parts that need large inputs are left out of a quick run."""
    small: dict[str, Part] = {
        "fit": lambda: fitting(quick),
        "accuracy": lambda: accuracy(quick, chart),
        "speed": lambda: [
            in_process.batching(),
            *in_process.prediction(),
            *(() if quick else in_process.growth(folder)),
        ],
        "served": lambda: served(folder, 2000 if quick else in_process.ROWS),
        "features": lambda: features(folder, 1000 if quick else 50_000),
        "http": lambda: http_api(folder),
        "aggregators": lambda: aggregators(folder),
        "postgresql": lambda: postgresql(folder),
        "labels": lambda: label_costs(folder),
        "wide": lambda: [limits.start_of_a_wide_node(folder)],
    }
    large: dict[str, Part] = {
        "matching": lambda: matching(folder),
        "parties": lambda: scale.more_parties(folder),
        "rivals": lambda: rivals(folder),
        "million": lambda: [
            *scale.stored_decisions(folder),
            *scale.training_rows(folder),
            *restart(folder),
            *most_rows(folder),
        ],
        "limits": lambda: limits.growth(folder),
    }
    return small if quick else small | large


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--quick", action="store_true", help="one seed, with no timing of EBM, and no large inputs"
    )
    parser.add_argument("--only", nargs="+", metavar="PART", help=", ".join(parts(Path(), False, None)))
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    # The timings ask about ids that nobody holds, and about one row again and again, which is drift.
    warnings.simplefilter("ignore", VerdictWarning)
    with TemporaryDirectory() as folder:
        known = parts(Path(folder), options.quick, options.chart)
        for name in set(options.only or ()) - known.keys():
            parser.error(f"this run has no part {name}; it has {', '.join(known)}")
        for name in options.only or known:
            started, found = monotonic(), list(known[name]())
            targets = (each.cells for each in found if isinstance(each, Target))
            print(report.markdown([name, "Target", "Measured", ""], targets))
            print(*(each for each in found if isinstance(each, str)), sep="\n")
            print(f"That part took {(monotonic() - started) / 60:.1f} minutes.\n", flush=True)


if __name__ == "__main__":
    main()
