"""How well the VAE finds a simulated team's groups, beside PCA, and how well each bot then forecasts.

    OMP_NUM_THREADS=1 python -m benchmarks.games.vae [--teams 1000] [--noise 0.1]

Exits non-zero if a target is missed. The targets are for a noise of 0.1.
"""

import argparse
import sys
import time

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from wocbots.data.arrays import Floats, Ints, sigmoid
from wocbots.games.bots.strategies import Bot, RandomBot, SourcesBot, VaeBot
from wocbots.games.bots.vae import Vae, after_burn_in
from wocbots.games.bots.vae_training import cluster_rows, fit_vae
from wocbots.games.simulation import Design, SimulatedTeam, draw_team
from wocbots.games.world import TRAINING_ROUNDS, ideal_log_odds

RECOVERY_TARGETS = {0.0: 0.95, 0.2: 0.92}
SECONDS_TARGET = 2.0
GAP_TARGET = 0.60
FIRST_SEED = 70_000  # no seed from here on was used to tune the sources bot


def pca_clusters(training: Floats) -> Ints:
    forecasts = after_burn_in(training)
    scores = np.nan_to_num((forecasts - np.nanmean(forecasts, axis=0)) / np.nanstd(forecasts, axis=0))
    pca = PCA(3).fit(scores)
    return cluster_rows(pca.components_.T * np.sqrt(pca.explained_variance_), 3)


def oracle_clusters(team: SimulatedTeam) -> Ints:
    """It knows each indicator's ideal forecast in every round, and gives a player the best correlated one."""
    ideals = [ideal_log_odds({name: readings}) for name, readings in team.world.readings.items()]
    table = pd.DataFrame(after_burn_in(np.column_stack([*ideals, team.firsts])[:TRAINING_ROUNDS]))
    return table.corr().to_numpy()[: len(ideals), len(ideals) :].argmax(axis=0)


def recovered(clusters: Ints, team: SimulatedTeam) -> bool:
    indicators = np.array([player.indicator for player in team.players])
    return np.array_equal(clusters[:, None] == clusters, indicators[:, None] == indicators)


def brier_scores(team: SimulatedTeam, vae: Vae, sources: Bot, rng: np.random.Generator) -> dict[str, float]:
    """As expected over each round's chance of rain, which is steadier than scoring one draw of it."""
    later = team.firsts[TRAINING_ROUNDS:]
    bots: dict[str, Bot] = {
        "random": RandomBot(),
        "vae": VaeBot(vae),
        "sources": sources,
    }
    forecasts = {
        **{f"{name} bot": np.array([bot.forecast(row, rng) for row in later]) for name, bot in bots.items()},
        "mean": np.nanmean(later, axis=1),
        "oracle": sigmoid(ideal_log_odds(team.world.readings))[TRAINING_ROUNDS:],
    }
    chance = team.world.chance[TRAINING_ROUNDS:]
    return {
        f"Brier: {name}": np.mean((each - chance) ** 2 + chance * (1 - chance))
        for name, each in forecasts.items()
    }


def measure_team(design: Design, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    team = draw_team(design, rng)
    training = team.firsts[:TRAINING_ROUNDS]
    start = time.process_time()
    vae = fit_vae(training)
    sources = SourcesBot.from_training(training, vae)
    return {
        "seconds to train": time.process_time() - start,
        "recovered: sources bot": recovered(sources.clusters, team),
        "recovered: VAE": recovered(vae.clusters, team),
        "recovered: oracle": recovered(oracle_clusters(team), team),
        "recovered: PCA": recovered(pca_clusters(training), team),
    } | brier_scores(team, vae, sources, rng)


def summarise(design: Design) -> "pd.Series[float]":
    teams = pd.DataFrame([measure_team(design, FIRST_SEED + seed) for seed in range(design.teams)])
    means = teams.mean()
    mean, sources, oracle = (means[f"Brier: {name}"] for name in ("mean", "sources bot", "oracle"))
    means["gap closed by sources bot"] = (mean - sources) / (mean - oracle)
    means["seconds, slowest"] = teams["seconds to train"].max()
    return means


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teams", type=int, default=1000)
    parser.add_argument("--noise", type=float, default=0.1)
    options = parser.parse_args()
    results = {
        missing: summarise(Design(teams=options.teams, noise=options.noise, missing=missing))
        for missing in RECOVERY_TARGETS
    }
    print(pd.DataFrame(results).rename(columns="{:.0%} missing".format).round(3))
    targets = {
        f"recovered in {target:.0%} with {missing:.0%} missing": results[missing]["recovered: sources bot"]
        >= target
        for missing, target in RECOVERY_TARGETS.items()
    } | {
        f"trains in {SECONDS_TARGET} s": all(
            each["seconds, slowest"] < SECONDS_TARGET for each in results.values()
        ),
        f"closes {GAP_TARGET:.0%} of the gap": results[0.0]["gap closed by sources bot"] >= GAP_TARGET,
    }
    for target, met in targets.items():
        print("met   " if met else "MISSED", target)
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
