"""Made-up tables, and crowds trained on them once for all tests."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from wocbots import CrowdClassifier
from wocbots.crowd.answers import Batch
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.tally import tally
from wocbots.data.columns.parsing import parse

COLUMN_SETS = [["age", "job"], ["income", "joined"], ["spend", "visits"], ["score", "noise"]]


def loans(rows=1200, seed=0):
    """Numbers, a category, a date and blanks. Part of the risk shows only in income and spend together."""
    return _loans(rows, seed).copy()


@cache
def _loans(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"c{seed}-{number:06}" for number in range(rows)],
            "age": random.integers(18, 80, rows),
            "job": random.choice(["clerk", "farmer", "student", "pilot"], rows),
            "income": random.normal(0, 1, rows).round(3),
            "joined": (
                pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 1500, rows), "D")
            ).astype(str),
            "spend": random.normal(0, 1, rows).round(3),
            "visits": random.poisson(3, rows).astype(float),
            "score": random.normal(0, 1, rows).round(3),
            "noise": random.random(rows).round(3),
        }
    )
    risk = (45 - frame.age) / 25 + (frame.job == "student") + frame.score + 0.7 * (frame.spend - frame.income)
    risk += 1.5 * frame.income * frame.spend + random.logistic(size=rows)
    frame["default"] = np.where(risk > 1, "yes", "no")
    frame.loc[random.random(rows) < 0.05, "visits"] = np.nan
    frame.loc[random.random(rows) < 0.03, ["score", "noise"]] = np.nan
    return frame


def features(frame):
    return frame.drop(columns=["id", "default"])


def labels(frame):
    return (frame["default"] == "yes").to_numpy()


@cache
def trained(rules="deliberate", agents=None, rows=1200, vote="trust"):
    frame = loans(rows)
    crowd = CrowdClassifier(
        agents or COLUMN_SETS, rules, 0, vote=vote, epochs=10 if rules == "paper" else None
    )
    return crowd.fit(features(frame), frame["default"])


def round_of(runner, frame, without=(), quorum=1):
    """The transcript and the tally of one in-process round."""
    table = parse(frame, runner.crowd.schema.columns)
    transcript = runner.hold_round(Batch(len(frame), (), table, without), quorum)
    return transcript, tally(runner.crowd, transcript)


def runner_of(classifier, **changes):
    """A trained crowd to hold rounds with. `changes` gives agents, by their place, other policies."""
    crowd = classifier.crowd_
    agents = [
        replace(agent, policies=changes.get(f"at_{place}", agent.policies))
        for place, agent in enumerate(crowd.agents)
    ]
    return LocalRunner(replace(crowd, agents=tuple(agents)), classifier._runner.models)
