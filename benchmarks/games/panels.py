"""`wocbots panel` on real forecasters, beside the plain mean, and its groups where the truth is known.

    WOCBOTS_DATA=path/to/data OMP_NUM_THREADS=1 python -m benchmarks.games.panels

Exits non-zero if a target is missed.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from wocbots.data.read.reading import read_table
from wocbots.games.panels.panel import study_panels
from wocbots.games.panels.sharing import find_sharing
from wocbots.games.parsing import parse_history
from wocbots.games.simulation import Design, draw_team

HEADERS = {name: name for name in ("question", "forecaster", "probability", "outcome")}
SCIENCE_TARGET = 0.07
# About a tenth of what the basketball means gain over always saying 50%.
BASKETBALL_SLACK = 0.006
FOLD_SEEDS = 10
TEAMS = 200


def scores(history: pd.DataFrame, seed: int) -> pd.DataFrame:
    panels = study_panels(history, seed)
    rows = [
        {"people": len(each.forecasters), "questions": each.resolved} | vars(each.score) for each in panels
    ]
    return pd.DataFrame(rows, index=range(1, len(rows) + 1))


def overall(panels: pd.DataFrame, column: str) -> float:
    return float(np.average(panels[column], weights=panels["questions"]))


def show(name: str, history: pd.DataFrame) -> tuple[float, float]:
    """The pool's Brier score and the mean's, with the command's default folds."""
    runs = [scores(history, seed) for seed in range(FOLD_SEEDS)]
    pooled, mean = [overall(run, "pooled") for run in runs], overall(runs[0], "mean")
    print(f"{name}\n{runs[0].round(3)}\nAll questions: pooled {pooled[0]:.3f}, mean {mean:.3f}")
    print(f"Pooled, over {FOLD_SEEDS} draws of the folds: {min(pooled):.3f} to {max(pooled):.3f}")
    print(f"People put in a group once all links are shuffled away: {false_groups(history):.1%}\n")
    return pooled[0], mean


def false_groups(history: pd.DataFrame) -> float:
    rng = np.random.default_rng(0)
    shuffled = history.groupby(["forecaster", "outcome"])["probability"].transform(rng.permutation)
    panels = study_panels(history.assign(probability=shuffled))
    return float(pd.concat(panel.forecasters["group"] for panel in panels).notna().mean())


def show_simulated_groups() -> None:
    same_source, grouped = [], []
    for seed in range(TEAMS):
        team = draw_team(Design(), np.random.default_rng(seed))
        sharing = find_sharing(pd.DataFrame(team.firsts), pd.Series(team.world.rained, dtype=float))
        groups = sharing["group"].to_numpy(float, na_value=np.nan)
        indicators = np.array([player.indicator for player in team.players])
        one, other = np.triu_indices(len(groups), 1)
        same_source.append(indicators[one] == indicators[other])
        grouped.append(groups[one] == groups[other])
    truth, found = np.array(same_source), np.array(grouped)
    print(
        f"{TEAMS} simulated teams: grouped {found[truth].mean():.1%} of the pairs who share an indicator, "
        f"and {found[~truth].mean():.1%} of those who do not\n"
    )


def main() -> None:
    if not os.environ.get("WOCBOTS_DATA"):
        sys.exit("Set WOCBOTS_DATA to the folder that holds forecasts/forecasts_science.csv.")
    science, basketball = (
        parse_history(
            read_table(Path(os.environ["WOCBOTS_DATA"], "forecasts", name)), HEADERS, percent=False
        )[0]
        for name in ("forecasts_science.csv", "forecasts_ncaa.csv")
    )
    on_science, _ = show("Science", science)
    pooled, mean = show("Basketball", basketball)
    show_simulated_groups()
    targets = {
        f"science at most {SCIENCE_TARGET}": on_science <= SCIENCE_TARGET,
        f"basketball at most {BASKETBALL_SLACK} above the mean": pooled <= mean + BASKETBALL_SLACK,
    }
    for target, met in targets.items():
        print("met   " if met else "MISSED", target)
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
