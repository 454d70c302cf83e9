"""Write the files of two imaginary parties, and an insurer's labels as they stood at the end of each month of a year.

python examples/monthly/make_files.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

A_MONTH, MONTHS = 300, 12
RETURNING = 0.2  # the share of the policies that go to earlier customers


def make_files(folder: Path) -> None:
    random, count = np.random.default_rng(0), A_MONTH * MONTHS
    policies = pd.Index([f"P{number:05}" for number in range(count)], name="policy")
    customers = np.arange(count)
    again = (customers >= A_MONTH) & (random.random(count) < RETURNING)
    for policy in np.flatnonzero(again):
        customers[policy] = customers[random.integers(policy // A_MONTH * A_MONTH)]
    score, power = random.normal(650, 70, count).round()[customers], random.lognormal(4.5, 0.3, count).round()
    risk = (650 - score) / 70 + 3 * (np.log(power) - 4.5) + random.logistic(size=count)
    labels = pd.DataFrame(
        {"customer": [f"C{each:05}" for each in customers], "claim": np.where(risk > 1, "yes", "no")},
        policies,
    )

    (folder / "months").mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"score": score}, policies).to_csv(folder / "bureau.csv")
    pd.DataFrame({"power": power}, policies).to_csv(folder / "registry.csv")
    for month in range(1, MONTHS + 1):
        labels[: month * A_MONTH].to_csv(folder / "months" / f"{month:02}.csv")


if __name__ == "__main__":
    make_files(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
