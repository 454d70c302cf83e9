"""A made-up table in which each column's effect is known."""

import numpy as np
import pandas as pd

PLANS = {"basic": -0.8, "family": 0.0, "gold": 0.9}
TRUTH = {
    "line": lambda x: 0.9 * x,
    "bowl": lambda x: 0.6 * x**2 - 0.8,
    "step": lambda x: 1.6 * (x > 0.4) - 0.6,
    "wave": lambda x: np.sin(1.6 * x),
    "plan": lambda names: np.array([PLANS[each] for each in names]),
}
COLUMNS = [*TRUTH, "noise"]
TASKS = "binary", "multiclass", "regression", "poisson", "tweedie"


def made_up(rows, seed=0):
    """Each task's label follows the sum of the known effects, on the scale of its link."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({name: random.uniform(-2, 2, rows) for name in COLUMNS})
    frame["plan"] = random.choice(list(PLANS), rows)
    score = sum(effect(frame[name]) for name, effect in TRUTH.items()).to_numpy()
    claims = random.poisson(2 * np.exp(score / 3))
    return frame.assign(
        id=[f"r{row}" for row in range(rows)],
        binary=np.where(score + random.logistic(size=rows) > 0, "yes", "no"),
        multiclass=np.array(["up", "level", "down"])[
            (np.outer([1, 0, -1], score) + random.gumbel(size=(3, rows))).argmax(axis=0)
        ],
        regression=500 + 100 * (score + random.normal(size=rows)),
        poisson=claims,
        tweedie=random.gamma(4 * claims, 50),
    )


def correlations(report):
    """Of each known effect with its curve. Among classes, the last is "up"."""
    found = {}
    for name in TRUTH.keys() & {each.column for each in report.columns}:
        points = report[name].points
        values = np.array([each.label if each.value is None else each.value for each in points])
        found[name] = np.corrcoef(TRUTH[name](values), [each.effects[-1] for each in points])[0, 1]
    return found
