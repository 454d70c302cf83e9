"""The files of three imaginary parties who know the same customers, and of the lender who holds the labels."""

from pathlib import Path

import numpy as np
import pandas as pd

CUSTOMERS = 6000
LABELLED = 5000


def make_files(folder: Path) -> None:
    random = np.random.default_rng(0)
    ids = pd.Index([f"{number:06}" for number in random.permutation(CUSTOMERS)], name="customer")
    bureau = pd.DataFrame(
        {"score": random.normal(650, 70, CUSTOMERS).round(), "late_payments": random.poisson(0.7, CUSTOMERS)},
        ids,
    )
    bank = pd.DataFrame(
        {
            "income": random.lognormal(10.5, 0.5, CUSTOMERS).round(-2),
            "job": random.choice(["salaried", "self-employed", "student", "retired"], CUSTOMERS),
        },
        ids,
    )
    shop = pd.DataFrame(
        {
            "spend": random.lognormal(7, 0.6, CUSTOMERS).round(2),
            "first_order": pd.Timestamp("2018-01-01")
            + pd.to_timedelta(random.integers(0, 2500, CUSTOMERS), "D"),
        },
        ids,
    )
    # High spending is a bad sign on a low income and a good one on a high income, which neither party sees alone.
    overspends = (shop["spend"] > shop["spend"].median()) == (bank["income"] < bank["income"].median())
    risk = (650 - bureau["score"]) / 70 + 0.6 * bureau["late_payments"] + (bank["job"] == "student")
    risk += 2 * overspends + np.log(shop["spend"] / bank["income"]) + 3.5
    labels = pd.DataFrame(
        {"default": np.where(risk + random.logistic(size=CUSTOMERS) > 2.5, "yes", "no")}, ids
    )

    folder.mkdir(parents=True, exist_ok=True)
    for name, table, share in (("bureau", bureau, 1.0), ("bank", bank, 0.95), ("shop", shop, 0.8)):
        table.sample(frac=share, random_state=random).to_csv(folder / f"{name}.csv")
    labels[:LABELLED].to_csv(folder / "labels.csv")
    labels[LABELLED:].to_csv(folder / "applicants.csv", columns=[])
    labels[LABELLED:].to_csv(folder / "outcomes.csv")
    # The lender's own column: those who will default tend to ask for more.
    amount = random.lognormal(8.5 + 0.5 * (labels["default"] == "yes"), 0.5).round(-2)
    labels.assign(amount=amount)[:LABELLED].to_csv(folder / "loans.csv")
    labels.assign(amount=amount)[LABELLED:].to_csv(folder / "later-loans.csv")
    (folder / "walk-ins.csv").write_text("customer,amount\nnew-1,3000\nnew-2,15000\n")
    # A second question: customers with a high income or a good score are courted by other lenders.
    courted = 2 * (np.log(bank["income"]) - 10.5) + (bureau["score"] - 650) / 100
    churn = pd.DataFrame(
        {"left": np.where(courted + random.logistic(size=CUSTOMERS) > 1.5, "yes", "no")}, ids
    )
    churn[:LABELLED].to_csv(folder / "churn.csv")
    churn[LABELLED:].to_csv(folder / "churn-outcomes.csv")
