"""Whether the first reason is the column that matters most to a verdict, and what asking for reasons costs.

    WOCBOTS_DATA=... OMP_NUM_THREADS=1 python -m benchmarks.accuracy.reasons [TABLE...]

The rival measure asks the whole crowd again with one column's cells drawn from other rows, which no party could do.
"""

import sys
import warnings
from dataclasses import replace
from functools import partial
from time import process_time

import numpy as np
import pandas as pd

from benchmarks.harness.tables import Split, split
from wocbots import CrowdClassifier
from wocbots.crowd.answers import Batch
from wocbots.crowd.explain.reasons import reasons_for, reasons_of
from wocbots.data.arrays import logit
from wocbots.data.columns.parsing import parse

ROWS, DRAWS = 250, 40


def pushes_by_swapping(crowd: CrowdClassifier, rows: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """How far each column moved each row toward its verdict, in log-odds."""
    given, copies = logit(crowd.predict_proba(rows)[:, 1]), pd.concat([rows] * DRAWS, ignore_index=True)
    drawn = others.sample(len(copies), replace=True, random_state=0).reset_index(drop=True)
    swapped = {name: crowd.predict_proba(copies.assign(**{name: drawn[name]}))[:, 1] for name in rows}
    means = pd.DataFrame(
        {name: logit(each).reshape(DRAWS, -1).mean(axis=0) for name, each in swapped.items()}
    )
    return means.rsub(given, axis=0).mul(np.sign(given), axis=0)


def places_without_grant(crowd: CrowdClassifier, rows: pd.DataFrame) -> np.ndarray:
    """Where a plain client finds each row's strongest reason, from 1, as each agent in turn reads its own columns."""
    fitted, places = crowd.crowd_, []
    said = crowd._runner.hold_round(Batch(len(rows), (), parse(rows, fitted.schema.columns), reasons=1))
    for own in fitted.agents:
        agents = tuple(each if each is own else replace(each, party=each.name) for each in fitted.agents)
        ask = partial(reasons_for, replace(fitted, agents=agents), said, fitted.threshold)
        true, given = ask(1), ask(3, may_explain=False)
        for row in range(len(rows)):
            (first,), three = reasons_of(true, row), reasons_of(given, row)
            places.append(three.index(first) + 1 if first in three else np.inf)
    return np.array(places)


def measure(each: Split) -> dict[str, float]:
    crowd = CrowdClassifier(each.parties, random_state=0).fit(each.train, each.train_labels)
    rows = each.test[:ROWS]
    ranks = pushes_by_swapping(crowd, rows, each.train).rank(axis=1, ascending=False, method="first")
    first = crowd.predict_reasons(rows, 1)[:, 0]
    places = np.array([ranks.iloc[row].get(name, np.inf) for row, name in enumerate(first)])
    plain, seconds = places_without_grant(crowd, rows), []
    for ask in (crowd.predict_proba, crowd.predict_reasons):
        start = process_time()
        ask(each.train)
        seconds.append(process_time() - start)
    return {
        "columns": rows.shape[1],
        "is the rival's first": np.mean(places == 1),
        "in its first three": np.mean(places <= 3),
        "time with reasons / without": seconds[1] / seconds[0],
        "first without the grant": np.mean(plain == 1),
        "in the first three without it": np.mean(plain <= 3),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = sys.argv[1:] or ["adult", "credit", "german"]
    print(pd.DataFrame({table: measure(split(table, 0)) for table in tables}).T.round(3).to_string())
