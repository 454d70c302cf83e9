"""Insurance policies with a label for each task. Each label rests on all three columns."""

import numpy as np
import pandas as pd

COLUMNS = {"driver": "age", "garage": "power", "town": "area"}  # by party
QUESTIONS = {
    "multiclass": {"target": "queue"},
    "regression": {"target": "premium"},
    "poisson": {"target": "claims", "exposure": "years"},
    "tweedie": {"target": "cost", "exposure": "years"},
}


def policies(rows, seed=0):
    random = np.random.default_rng(seed)
    age, power = random.normal(size=(2, rows))
    area, years = random.integers(0, 3, rows), random.uniform(0.25, 2, rows).round(2)
    risk = 0.6 * age + 0.4 * power + 0.3 * age * np.sign(power) + 0.3 * area
    claims = random.poisson(2 * years * np.exp(risk))
    queue = (2 * np.array([age, power, area - 1]) + random.gumbel(size=(3, rows))).argmax(axis=0)
    return pd.DataFrame(
        {
            "id": [f"p{seed}-{row}" for row in range(rows)],
            "age": age,
            "power": power,
            "area": np.array(["city", "coast", "hills"])[area],
            "years": years,
            "queue": np.array(["fast", "manual", "slow"])[queue],
            "premium": 1e6 + 100 * (risk + random.normal(0, 0.3, rows)),
            "claims": claims,
            "cost": random.gamma(2 * claims, 400).round(2),
        }
    )
