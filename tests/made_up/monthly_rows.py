"""A made-up lender's monthly rows, in which the same customers come again and again."""

import numpy as np
import pandas as pd

from wocbots.data.arrays import sigmoid

STEADY = ["age", "income", "tenure", "rent", "savings", "limit"]


def monthly(customers=400, months=10, seed=0, first_month="2024-01"):
    """Most of a customer's risk is their own, in no column. A model can only recall it by their steady columns."""
    random = np.random.default_rng(seed)
    owners = np.arange(customers).repeat(months)
    steady, own_risk = random.normal(size=(customers, len(STEADY))), random.normal(0, 6, customers)
    frame = pd.DataFrame(steady[owners] + random.normal(0, 0.03, (len(owners), len(STEADY))), columns=STEADY)
    frame["arrears"] = random.normal(size=len(owners))
    risk = 2 * frame["income"] + 1.5 * frame["arrears"] + own_risk[owners] - 2
    return frame.round(3).assign(
        id=[f"c{seed}-{owner:05}" for owner in owners],
        month=np.tile(pd.date_range(first_month, periods=months, freq="MS").strftime("%Y-%m-%d"), customers),
        default=(random.random(len(owners)) < sigmoid(risk)).astype(int),
    )
