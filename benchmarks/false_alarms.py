"""How often the game report's models find a treatment effect in studies that have none.

    OMP_NUM_THREADS=1 python benchmarks/false_alarms.py [--studies 60]

Thirty simulated teams play with no bot, and half are then labelled as treated. An honest p is under 0.05
one time in twenty.
"""

import argparse

import pandas as pd

from wocbots.games.analysis import models
from wocbots.games.analysis.comparison import BY, TREATMENT, fit_model
from wocbots.games.analysis.measures import round_measures, seat_measures
from wocbots.games.bots.vae_training import fit_vae
from wocbots.games.records import NO_BOT
from wocbots.games.simulation import Design, simulate_study


def treatment_terms(seed: int) -> pd.DataFrame:
    records = simulate_study(Design(treatments=(NO_BOT,)), fit_vae, seed).records
    records.loc[pd.factorize(records["team"])[0] % 2 == 1, "treatment"] = "sham"
    seats, rounds = seat_measures(records), round_measures(records)
    families = {
        "polarisation": [(model, rounds) for model in models.POLARISATION],
        "influence": [(model, rounds) for model in models.INFLUENCE],
        "improvement": [(models.IMPROVEMENT, seats)],
        "improved or not": [(model, seats) for model in models.ACCURACY if model.logistic],
        "team performance": [(model, rounds) for model in models.PERFORMANCE],
    }
    return pd.concat(
        fit_model(model, rows, NO_BOT).terms.filter(like=TREATMENT, axis=0).assign(models=family)
        for family, pairs in families.items()
        for model, rows in pairs
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=60)
    terms = pd.concat(map(treatment_terms, range(parser.parse_args().studies)))
    terms["term"] = ["interaction" if BY in name else "treatment" for name in terms.index]
    alarms = terms.set_index(["models", "term"])[["p", "robust_p"]] < 0.05
    by_kind = alarms.groupby(["models", "term"], sort=False)
    print(by_kind.mean().round(3).assign(tests=by_kind.size()))


if __name__ == "__main__":
    main()
