"""Write an imaginary lender's loans, all of whose columns are in one table.

python examples/one_table/make_files.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

LOANS, LATER, APPLICANTS = 3000, 600, 20
NEXT_YEAR, DOWNTURN = 6000, "2026-10-01"


def applications(
    random: np.random.Generator, first_id: int, applied: pd.Index, strain: object = 0
) -> pd.DataFrame:
    """Return a loan for each date. `strain` adds to the risk of each, and shows in no column."""
    rows = len(applied)
    loans = pd.DataFrame(
        {
            "id": [f"C-{first_id + row}" for row in range(rows)],
            "age": random.integers(19, 75, rows),
            "income": random.lognormal(10.5, 0.5, rows).round(-2),
            "amount": random.lognormal(8.8, 0.6, rows).round(-2),
            "score": random.normal(650, 70, rows).round(),
            "job": random.choice(["salaried", "self-employed", "student", "retired"], rows),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "sex": random.choice(["female", "male"], rows),
            "applied": applied,
        }
    )
    risk = (
        (650 - loans["score"]) / 55 + np.log(loans["amount"] / loans["income"]) + (loans["job"] == "student")
    )
    loans["default"] = np.where(
        risk + (45 - loans["age"]) / 40 + strain + random.logistic(size=rows) > 0, "yes", "no"
    )
    return loans


def dates(first: str, days: int, rows: int) -> pd.Index:
    return pd.Timestamp(first) + pd.to_timedelta(np.arange(rows) * days // rows, "D")


def make_files(folder: Path) -> None:
    random = np.random.default_rng(0)
    loans = applications(random, 1000, dates("2024-01-01", 547, LOANS + LATER + APPLICANTS))
    folder.mkdir(parents=True, exist_ok=True)
    loans[:LOANS].to_csv(folder / "loans.csv", index=False)
    loans[LOANS:-APPLICANTS].to_csv(folder / "last-quarter.csv", index=False)
    loans[-APPLICANTS:].drop(columns="default").to_csv(folder / "applicants.csv", index=False)
    year = dates("2026-01-01", 365, NEXT_YEAR)
    applications(random, 10_000, year, 0.9 * (year >= DOWNTURN)).to_csv(folder / "2026.csv", index=False)


if __name__ == "__main__":
    make_files(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
