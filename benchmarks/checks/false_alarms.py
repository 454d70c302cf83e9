"""How often the product finds what is not there: a treatment effect in a game, or near repeats in a table.

    OMP_NUM_THREADS=1 python -m benchmarks.checks.false_alarms [--only games|repeats] [--studies 60] [--seed 0]

games: Thirty simulated teams play with no bot, and half are then labelled as treated. An honest p is under 0.05
one time in twenty.

repeats: Real tables are searched whole and as four parties' shares, with and without columns that follow from
others. Their rows are then repeated as customers' months, which the search must find.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.checks.repeat_tables import DERIVED, credit_months, in_months, real_tables
from wocbots.data.checks.repeats import near_repeats
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse
from wocbots.games.analysis import models
from wocbots.games.analysis.comparison import BY, TREATMENT, compare_teams, fit_model
from wocbots.games.analysis.measures import round_measures, seat_measures
from wocbots.games.analysis.teams import team_results
from wocbots.games.records import NO_BOT
from wocbots.games.simulation import Design, simulate_study

PARTIES = 4
CUSTOMERS = 150


def treatment_terms(seed: int) -> pd.DataFrame:
    records = simulate_study(Design(treatments=(NO_BOT,)), seed).records
    records.loc[pd.factorize(records["team"])[0] % 2 == 1, "treatment"] = "sham"
    seats, rounds = seat_measures(records), round_measures(records)
    families = {
        "polarisation": [(model, rounds) for model in models.POLARISATION],
        "influence": [(model, rounds) for model in models.INFLUENCE],
        "improvement": [(models.IMPROVEMENT, seats)],
        "improved or not": [(model, seats) for model in models.ACCURACY if model.logistic],
        "team performance": [(model, rounds) for model in models.PERFORMANCE],
    }
    terms = pd.concat(
        fit_model(model, rows, NO_BOT).terms.filter(like=TREATMENT, axis=0).assign(models=family)
        for family, pairs in families.items()
        for model, rows in pairs
    )
    gain = compare_teams(team_results(records).reset_index(), "gain", "sham", NO_BOT)
    return pd.concat([terms, pd.DataFrame({"p": gain.t_test_p, "models": "gain"}, [TREATMENT])])


def print_treatment_effects(studies: int) -> None:
    terms = pd.concat(map(treatment_terms, range(studies)))
    terms["term"] = ["interaction" if BY in name else "treatment" for name in terms.index]
    alarms = terms.set_index(["models", "term"])[["p", "robust_p"]] < 0.05
    by_kind = alarms.groupby(["models", "term"], sort=False)
    print(by_kind.mean().round(3).assign(tests=by_kind.size()))


def seems_to_repeat(frame: pd.DataFrame) -> bool:
    frame = frame.reset_index(drop=True)
    return near_repeats(parse(frame, choose_columns(frame, list(frame))[0])) is not None


def searches(random: np.random.Generator) -> Iterator[tuple[str, str, str, bool]]:
    """Yield each search's table, its added columns, what its rows are, and whether repeats were found."""
    for name, whole in real_tables():
        shares = [whole.iloc[:, first::PARTIES] for first in range(PARTIES)]
        for frame in (whole, *shares):
            yield name, "none", "separate", seems_to_repeat(frame)
            yield name, "none", "months", seems_to_repeat(in_months(frame[:CUSTOMERS], random))
        for turn, derive in enumerate(DERIVED):
            for frame in (whole, shares[turn % PARTIES]):
                wider = frame.join(derive(len(frame), random))
                yield name, derive.__name__, "separate", seems_to_repeat(wider)
                yield name, derive.__name__, "months", seems_to_repeat(in_months(wider[:CUSTOMERS], random))
    for clients in (200, 600, 2000):
        yield "credit by month", "none", "real months", seems_to_repeat(credit_months(clients, random))


def print_near_repeats(seed: int) -> None:
    found = pd.DataFrame(searches(np.random.default_rng(seed)), columns=["table", "added", "rows", "found"])
    for by in ("table", "added"):
        counts = found.groupby([by, "rows"], sort=False)["found"].agg(
            lambda each: f"{each.sum()} of {len(each)}"
        )
        print(counts.unstack(fill_value=""), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["games", "repeats"])
    parser.add_argument("--studies", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0, help="of the added columns and months")
    given = parser.parse_args()
    if given.only != "repeats":
        print_treatment_effects(given.studies)
    if given.only != "games":
        print_near_repeats(given.seed)


if __name__ == "__main__":
    main()
