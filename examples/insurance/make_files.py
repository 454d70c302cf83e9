"""Write the files of an imaginary motor insurer, and of three companies that each know something of its customers.

python examples/insurance/make_files.py FOLDER [POLICIES]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

QUEUES = np.array(["desk", "garage", "investigate"])


def customers(random: np.random.Generator, count: int) -> pd.DataFrame:
    """What is true of each customer, who has one policy. Each owner sees a part of it."""
    table = pd.DataFrame(
        {
            "customer": [f"C{number:05}" for number in range(count)],
            "years": np.where(random.random(count) < 0.8, 1, random.integers(3, 12, count) / 12).round(2),
            "hard_brakes": random.gamma(3, 2, count).round(1),
            "car_value": random.lognormal(9.7, 0.6, count).round(-2),
            "credit_score": random.normal(680, 60, count).round(),
        }
    )
    braking, value = (table["hard_brakes"] - 6) / 3.5, (np.log(table["car_value"]) - 9.7) / 0.6
    strain = (680 - table["credit_score"]) / 60
    claims = random.poisson(0.3 * table["years"] * np.exp(0.5 * braking + 0.4 * strain - 0.1 * value))
    usual_cost = 1800 * np.exp(0.45 * value + 0.15 * braking)
    leanings = np.array([-value, 0.3 + value + 0.3 * braking, -1.2 + 1.5 * strain])
    return table.assign(
        claimed=np.where(claims > 0, "yes", "no"),
        claims=claims,
        mean_cost=(usual_cost * random.gamma(4 * claims, 0.25) / np.maximum(claims, 1)).round(),
        queue=QUEUES[(leanings + random.gumbel(size=leanings.shape)).argmax(axis=0)],
    )


def make_files(folder: Path, policies: int) -> None:
    random = np.random.default_rng(0)
    table = customers(random, policies + policies // 3 + 100)
    trained, later, quotes = table[:policies], table[policies:-100], table[-100:]
    files = {
        "telematics": table[["customer", "hard_brakes"]].sample(frac=0.9, random_state=random),
        "registry": table[["customer", "car_value"]],
        "bureau": table[["customer", "credit_score"]],
        "policies": trained[["customer", "years", "claimed", "claims"]],
        "claims": trained.loc[trained["claims"] > 0, ["customer", "claims", "mean_cost", "queue"]],
        "later-policies": later[["customer", "years", "claimed", "claims"]],
        "later-claims": later.loc[later["claims"] > 0, ["customer", "claims", "mean_cost", "queue"]],
        "quotes": quotes[["customer", "years"]],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in files.items():
        rows.to_csv(folder / f"{name}.csv", index=False, float_format="%g")


if __name__ == "__main__":
    make_files(
        Path(sys.argv[1] if len(sys.argv) > 1 else "."), int(sys.argv[2]) if len(sys.argv) > 2 else 9000
    )
