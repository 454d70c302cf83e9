"""The WoC-Bots paper's Table 3 and Figures 2 to 4, redone over ten seeds with the product's paper rules.

    WOCBOTS_DATA=path/to/data OMP_NUM_THREADS=1 python -m benchmarks.paper --plots docs/images

Prints tables in Markdown, and exits non-zero if a target is missed.
"""

import os
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

import pandas as pd

from benchmarks.paper.design import EPOCHS, FEW, FIVE, FULL, TABLE_3, SeedScore, scores
from benchmarks.paper.plots import draw_plots
from benchmarks.paper.tables import Results, tables
from benchmarks.paper.trial import FilmSplit, PaperAgents, Subset
from wocbots.data.movie_table import build_movies
from wocbots.data.writing import write_csv
from wocbots.errors import WocbotsError

SEEDS = 10
QUICK_SEEDS, QUICK_FILMS = 2, 100
REVENUE_TARGET = 98
MLP_SLACK = 2


def options() -> Namespace:
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--quick", action="store_true", help=f"{QUICK_SEEDS} seeds of {QUICK_FILMS} test films, unjudged"
    )
    parser.add_argument("--plots", type=Path, metavar="DIR", help="write the figures here, as SVG")
    parser.add_argument(
        "--scores", type=Path, metavar="CSV", help="keep each seed's scores here, and reuse those in it"
    )
    chosen = parser.parse_args()
    if chosen.quick and chosen.scores:
        parser.error("--scores is for the full run, whose seeds a quick one would spoil.")
    if chosen.plots and not chosen.plots.is_dir():
        parser.error(f"There is no folder {chosen.plots}. Create it first.")
    return chosen


def read_films() -> pd.DataFrame:
    if not os.environ.get("WOCBOTS_DATA"):
        sys.exit(
            "Set WOCBOTS_DATA to the folder that holds movies/tmdb_5000_movies.csv and movies/ml-latest-small."
        )
    folder = Path(os.environ["WOCBOTS_DATA"], "movies")
    return build_movies(folder / "tmdb_5000_movies.csv", folder / "ml-latest-small", keep_revenue=True).table


def score_seeds(films: pd.DataFrame, quick: bool, kept: Path | None) -> pd.DataFrame:
    done = dict(list(pd.read_csv(kept).groupby("seed"))) if kept and kept.exists() else {}
    for seed in range(QUICK_SEEDS if quick else SEEDS):
        if seed not in done:
            print(f"Seed {seed}...", file=sys.stderr, flush=True)
            split, curve = (
                (FilmSplit(films, seed, QUICK_FILMS), (FEW, FULL))
                if quick
                else (FilmSplit(films, seed), EPOCHS)
            )
            done[seed] = pd.DataFrame(scores(split, curve), columns=SeedScore._fields).assign(seed=seed)
            if kept:
                write_csv(done.values(), kept)
    return pd.concat(done.values())


def training_seconds(split: FilmSplit, subsets: list[Subset]) -> float:
    PaperAgents(split, [subsets], epochs=1)  # torch is slow on its first call
    started = time.process_time()
    PaperAgents(split, [subsets], FULL)
    return time.process_time() - started


def main() -> None:
    chosen, films = options(), read_films()
    results = Results(score_seeds(films, chosen.quick, chosen.scores))
    print(
        f"{len(films):,} films, {films['outcome'].mean():.1%} of them hits. Accuracy in %, as mean ± deviation.\n"
    )
    print("\n\n".join(tables(results)))
    agents, network = (training_seconds(FilmSplit(films, 0), subsets) for subsets in (list(TABLE_3), [FIVE]))
    print(
        f"\nTraining Table 3's agents took {agents:.1f} s, and one network on five columns {network:.1f} s."
    )
    print(f"This run took {time.process_time() / 60:.1f} minutes of one core.\n")
    if chosen.plots:
        draw_plots(results, chosen.plots)
    if not chosen.quick:
        judge(results)


def judge(results: Results) -> None:
    revenue = results.of("table 3", "budget, revenue", "alone").mean()
    behind = (results.of("figure 3", "all five", "MLP") - results.of("figure 3", "all five", "trust")).mean()
    targets = {
        f"budget and revenue at least {REVENUE_TARGET}%: {revenue:.2f}%": revenue >= REVENUE_TARGET,
        f"26 agents at most {MLP_SLACK} points behind the MLP: {behind:.2f}": behind <= MLP_SLACK,
    }
    for target, met in targets.items():
        print("met   " if met else "MISSED", target)
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    try:
        main()
    except WocbotsError as error:
        sys.exit(f"Error: {error}")
